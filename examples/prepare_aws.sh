#!/usr/bin/env bash
# Prepares an AWS account for cluster.yaml, once: a bucket, a role for each kind of node, and a
# security group that admits only its own members and your SSH. It needs the AWS command line,
# signed in as an administrator.
set -euo pipefail
usage="Usage: $0 REGION BUCKET YOUR_PUBLIC_IP_ADDRESS"
export AWS_DEFAULT_REGION=${1:?$usage}
bucket=${2:?$usage}
address=${3:?$usage}

aws s3 mb "s3://$bucket"
# This role exists already if the account has used spot instances.
aws iam create-service-linked-role --aws-service-name spot.amazonaws.com || true

for role in a3net-head a3net-worker; do
  aws iam create-role --role-name $role --assume-role-policy-document '{
    "Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole",
    "Principal": {"Service": "ec2.amazonaws.com"}}]}'
  aws iam put-role-policy --role-name $role --policy-name bucket --policy-document '{
    "Version": "2012-10-17", "Statement": [{"Effect": "Allow",
    "Action": ["s3:ListBucket", "s3:GetObject", "s3:PutObject", "s3:DeleteObject",
               "s3:AbortMultipartUpload"],
    "Resource": ["arn:aws:s3:::'"$bucket"'", "arn:aws:s3:::'"$bucket"'/*"]}]}'
  aws iam create-instance-profile --instance-profile-name $role
  aws iam add-role-to-instance-profile --instance-profile-name $role --role-name $role
done
aws iam put-role-policy --role-name a3net-head --policy-name autoscaler --policy-document '{
  "Version": "2012-10-17", "Statement": [
  {"Effect": "Allow", "Resource": "*",
   "Action": ["ec2:Describe*", "ec2:RunInstances", "ec2:CreateTags", "ec2:TerminateInstances"]},
  {"Effect": "Allow", "Action": "iam:PassRole", "Resource": "arn:aws:iam::*:role/a3net-worker"}]}'

group=$(aws ec2 create-security-group --group-name a3net --description a3net \
  --query GroupId --output text)
aws ec2 authorize-security-group-ingress --group-id "$group" --protocol all --source-group "$group"
aws ec2 authorize-security-group-ingress --group-id "$group" --protocol tcp --port 22 \
  --cidr "$address/32"
image=$(aws ssm get-parameter --query Parameter.Value --output text --name \
  /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id) ||
  image="not found; look for the Deep Learning Base GPU image (Ubuntu 24.04) in the EC2 console"

cat <<END

Put these into cluster.yaml, where it says SUPPLY:
  region: $AWS_DEFAULT_REGION
  ImageId: $image
  SecurityGroupIds: [$group]
END
