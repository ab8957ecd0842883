# A Ray cluster on AWS: one on-demand CPU head, and up to four spot GPU workers that exist only
# while there is work. Fill in the three values marked SUPPLY, then run `ray up cluster.yaml` from
# this folder. examples/prepare_aws.sh prints them, and creates the two instance profiles.
cluster_name: a3net
max_workers: 4
upscaling_speed: 4
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: us-west-2 # SUPPLY: the region of your bucket and security group.
  cache_stopped_nodes: false # Terminate. Stopped nodes still pay for their disks.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # Ray schedules no training here. The head runs drivers and the autoscaler.
    resources: { CPU: 0 }
    max_workers: 0
    node_config:
      InstanceType: m6i.xlarge
      IamInstanceProfile: { Name: a3net-head }
      # SUPPLY: the Deep Learning Base GPU image (Ubuntu 24.04) of your region.
      ImageId: &image ami-SUPPLY
      # SUPPLY: a group that admits its own members, and SSH from your address only.
      SecurityGroupIds: &groups [sg-SUPPLY]
      MetadataOptions: &metadata { HttpTokens: required }
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 150, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true }
  gpu_worker:
    resources: { CPU: 4, GPU: 1 } # Change this with the instance type.
    min_workers: 0
    max_workers: 4
    node_config:
      InstanceType: g5.xlarge
      InstanceMarketOptions: { MarketType: spot }
      IamInstanceProfile: { Name: a3net-worker } # Without one, a worker cannot reach S3.
      ImageId: *image
      SecurityGroupIds: *groups
      MetadataOptions: *metadata
      BlockDeviceMappings: *disk

# What it takes to install the project, and none of your data.
file_mounts:
  ~/a3net-pipeline/a3net: a3net
  ~/a3net-pipeline/pipeline: pipeline
  ~/a3net-pipeline/jobs: jobs
  ~/a3net-pipeline/pyproject.toml: pyproject.toml
  ~/a3net-pipeline/constraints.txt: constraints.txt
  ~/a3net-pipeline/README.md: README.md
  ~/a3net-pipeline/LICENSE: LICENSE
rsync_exclude: ["**/__pycache__"]

setup_commands:
  # Triton builds a launcher at first use, with a C compiler and Python's headers.
  - >-
    (python3 -c 'import ensurepip' &&
    echo '#include <Python.h>' | gcc -fsyntax-only -xc - $(python3-config --includes)) ||
    (sudo apt-get update &&
    sudo apt-get -o DPkg::Lock::Timeout=600 install -y python3-venv python3-dev gcc libc6-dev)
  - test -x ~/venv/bin/pip || python3 -m venv ~/venv
  - grep -qF venv/bin/activate ~/.bashrc || echo 'source ~/venv/bin/activate' >> ~/.bashrc
  - cd ~/a3net-pipeline && ~/venv/bin/pip install -q --no-cache-dir -c constraints.txt '.[aws]'
# Left out, these would be Ray's defaults, which install unpinned packages.
head_setup_commands: []
worker_setup_commands: []

# The image's library path holds CUDA libraries that would shadow those in PyTorch's wheel.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; unset LD_LIBRARY_PATH;
    ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; unset LD_LIBRARY_PATH;
    ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
