import re
from datetime import date

import edfio
import mne
import polars as pl

import writers
from support import CHANNELS, noise


def test_nothing_that_a_header_says_of_the_person_is_stored(project, capsys):
    patient = edfio.Patient(code="QX77", name="Quixotic_Zebra", birthdate=date(1961, 7, 23))
    session = edfio.Recording(startdate=date(2013, 11, 29))
    for subject in (1, 2):
        file = project.lab / f"{subject}_1.edf"
        writers.edf(file, noise(subject), CHANNELS, 200, patient=patient, recording=session)
    # A parser quotes what it cannot read.
    content = file.read_bytes()
    (project.lab / "3_1.edf").write_bytes(content[:236] + b"Quixotic" + content[244:])
    raw = mne.io.read_raw(file, preload=True, verbose="error").crop(1)
    raw.save(project.lab / "4_1.fif", verbose="error")
    (project.lab / "people.csv").write_text("subject,name,born\n1,Quixotic Zebra,1961-07-23\n")
    project.configure("datasets/lab", files="{subject}_{run}.*", table="people.csv", max_loss=0.5)
    project.pretrained()

    assert list(project.set_aside()) == ["3_1.edf"]
    stored = [file for file in project.workspace.home.rglob("*") if file.is_file()]
    texts = [
        str(pl.read_parquet(f).rows()).encode() if f.suffix == ".parquet" else f.read_bytes()
        for f in stored
    ]
    private = rb"Quixotic|Zebra|QX77|1961-07|JUL-1961|2013-11|NOV-2013|29\.11\.13"
    assert not re.search(private, b"\n".join([*texts, capsys.readouterr().out.encode()]))
