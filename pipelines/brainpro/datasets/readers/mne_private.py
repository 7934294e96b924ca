"""Every use of MNE's undocumented parts. tests/datasets/test_mne_private.py checks each one."""

from functools import cache
from pathlib import Path
from typing import Any

import mne
from mne.io.cnt.cnt import _get_cnt_info
from mne.io.eeglab.eeglab import _check_load_mat, _get_info, _set_dig_montage_in_init
from mne.transforms import _get_trans
from numpy.typing import NDArray

FIF_CUT_SHORT = "Invalid tag"  # in the warning after which MNE reads on
_BRAINVISION_TYPES = {"short": "<i2", "int": "<i4", "single": "<f4"}


def brainvision_layout(raw: mne.io.BaseRaw) -> tuple[str | None, int, bool]:
    """Return the samples' dtype (None for text), the channels stored, and if they interleave."""
    extras = raw._raw_extras[0]
    dtype = _BRAINVISION_TYPES[extras["fmt"]] if isinstance(extras["fmt"], str) else None
    return dtype, extras["orig_nchan"], extras["order"] == "F"


def gdf_layout(raw: mne.io.BaseRaw) -> tuple[int, NDArray[Any]]:
    """Return the byte at which the samples end, and which channels have the highest rate."""
    extras = raw._raw_extras[0]
    end = extras["data_offset"] + extras["n_records"] * extras["bytes_tot"]
    return end, extras["n_samps"] == extras["max_samp"]


def keep_gdf_units(raw: mne.io.BaseRaw) -> None:
    """Make `raw` give its samples in the file's own units, not converted to volts."""
    raw._raw_extras[0]["units"][:] = 1


def calibrations(raw: mne.io.BaseRaw) -> NDArray[Any]:
    """Return the factor by which MNE multiplies each channel's stored values."""
    return raw._cals


def load_eeglab(path: Path, preload: bool) -> Any:
    """Load a .set file's EEG structure, whose fields are attributes."""
    return _check_load_mat(path, None, preload=preload)


def eeglab_info(eeg: Any) -> mne.Info:
    info, montage, _ = _get_info(eeg, eog=(), montage_units="auto")
    _set_dig_montage_in_init(info, montage)
    return info


def neuroscan_header(path: Path, bits: int) -> tuple[mne.Info, int, NDArray[Any]]:
    """Return the channels, how many samples each has in a row, and their baselines."""
    info, facts = _get_cnt_info(
        input_fname=path,
        **dict.fromkeys(["eog", "ecg", "emg", "misc"], ()),
        data_format=f"int{bits}",
        date_format="%m/%d/%y %H:%M:%S",
        header="new",  # the default takes the fifth letter of a label for the mark of a bad channel
        recompute_n_samples=False,
    )
    return info, facts["channel_offset"], facts["baselines"]


@cache
def mni_to_head() -> mne.Transform:
    return mne.transforms.invert_transform(_get_trans("fsaverage", "head", "mri")[0])
