"""The commands. Each imports its stage only when it runs, so `--help` is instant."""

from jobs.commands.answer import answer
from jobs.commands.compare import compare
from jobs.commands.doctor import doctor
from jobs.commands.evaluate import evaluate
from jobs.commands.predict import predict
from jobs.commands.preprocess import download, preprocess
from jobs.commands.report import report
from jobs.commands.score import score
from jobs.commands.serve import serve
from jobs.commands.stress import stress
from jobs.commands.submit import logs, submit
from jobs.commands.tracking import log_model, ui
from jobs.commands.train import build_reader, train
from jobs.commands.tune import reproduce, tune
from jobs.commands.workspace import clean, runs, studies

# In the order of `--help`.
COMMANDS: list = [
    download,
    preprocess,
    train,
    tune,
    reproduce,
    build_reader,
    predict,
    answer,
    serve,
    stress,
    log_model,
    score,
    evaluate,
    compare,
    report,
    studies,
    runs,
    ui,
    clean,
    doctor,
    submit,
    logs,
]
