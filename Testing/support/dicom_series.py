"""Writes a Volume as a PET DICOM series, the way a scanner would."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.valuerep import format_number_as_ds

from bapl.volume import RAS_TO_LPS

PATIENT_NAME = "Phantom^Quillon"
PATIENT_ID = "ZX-4410927"
STUDY_UID = "2.25.1001"


def write_dicom_series(volume, folder, **options):
    """Write one file a slice and return the paths. `options` are those of `pet_slices`."""
    return save(pet_slices(volume, **options), folder)


def pet_slices(volume, *, tracer="Florbetaben", start_minutes=90.0, duration_minutes=20.0, **tags):
    """The datasets of one frame, each slice with its own slope. The injection is at 10:00.

    `tags` override DICOM keywords, and None removes one. Frames of one series share a `SeriesInstanceUID`.
    """
    lps = RAS_TO_LPS @ volume.affine
    spacing = volume.spacing
    drug = Dataset()
    drug.Radiopharmaceutical = tracer or ""
    drug.RadiopharmaceuticalStartTime = "100000"
    drug.RadionuclideTotalDose = "300000000"
    seconds = round(36000 + start_minutes * 60) % 86400
    shared = {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": uid.PositronEmissionTomographyImageStorage,
        "ImageType": ["ORIGINAL", "PRIMARY"],
        "Modality": "PT",
        "Manufacturer": "Simulated",
        "PatientName": PATIENT_NAME,
        "PatientID": PATIENT_ID,
        "PatientBirthDate": "19500607",
        "PatientSex": "O",
        "StudyInstanceUID": STUDY_UID,
        "StudyID": "1",
        "StudyDate": "20240311",
        "StudyTime": "100000",
        "AccessionNumber": "",
        "ReferringPhysicianName": "",
        "SeriesInstanceUID": uid.generate_uid(None),
        "SeriesNumber": 3,
        "SeriesDescription": "PET Brain AC",
        "SeriesType": ["STATIC", "IMAGE"],
        "FrameOfReferenceUID": "2.25.1002",
        "PositionReferenceIndicator": "",
        "CorrectedImage": ["DECY", "ATTN", "SCAT"],
        "Units": "BQML",
        "DecayCorrection": "START",
        "RadiopharmaceuticalInformationSequence": [drug],
        "AcquisitionDate": "20240311",
        "AcquisitionTime": f"{seconds // 3600:02}{seconds // 60 % 60:02}{seconds % 60:02}",
        "ActualFrameDuration": round(duration_minutes * 60_000),
        "NumberOfSlices": volume.data.shape[2],
        "ImageOrientationPatient": _decimals((lps[:3, :2] / spacing[:2]).T.ravel()),
        "PixelSpacing": _decimals(spacing[1::-1]),
        "SliceThickness": _decimals(spacing[2:]),
        "Columns": volume.data.shape[0],
        "Rows": volume.data.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 1,
        "RescaleIntercept": "0",
    }
    datasets = []
    for index, values in enumerate(volume.data.T):
        slope = float(np.abs(values).max()) / 32000 or 1.0
        own = {
            "SOPInstanceUID": uid.generate_uid(None),
            "InstanceNumber": index + 1,
            "ImagePositionPatient": _decimals((lps @ [0, 0, index, 1])[:3]),
            "RescaleSlope": _decimals([slope]),
        }
        dataset = Dataset()
        dataset.update({keyword: value for keyword, value in (shared | own | tags).items() if value is not None})
        dataset.add_new("PixelData", "OW", np.rint(values / slope).astype("<i2").tobytes())
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        datasets.append(dataset)
    return datasets


def enhanced(slices):
    """One Enhanced PET dataset from the slices of one or more frames."""
    dataset = Dataset()
    dataset.file_meta = slices[0].file_meta
    moved = {"ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness", "RescaleSlope"}
    moved |= {"RescaleIntercept", "AcquisitionTime", "ActualFrameDuration", "CorrectedImage", "NumberOfSlices"}
    dataset.update({element.keyword: element.value for element in slices[0] if element.keyword not in moved})
    dataset.SOPClassUID = uid.EnhancedPETImageStorage
    dataset.AttenuationCorrected = "YES" if "ATTN" in slices[0].CorrectedImage else "NO"
    dataset.NumberOfFrames = len(slices)
    dataset.SharedFunctionalGroupsSequence = _item(
        PlaneOrientationSequence=_item(ImageOrientationPatient=slices[0].ImageOrientationPatient),
        PixelMeasuresSequence=_item(PixelSpacing=slices[0].PixelSpacing, SliceThickness=slices[0].SliceThickness),
    )
    dataset.PerFrameFunctionalGroupsSequence = [
        _item(
            PlanePositionSequence=_item(ImagePositionPatient=image.ImagePositionPatient),
            PixelValueTransformationSequence=_item(
                RescaleSlope=image.RescaleSlope, RescaleIntercept=0, RescaleType="US"
            ),
            FrameContentSequence=_item(
                FrameAcquisitionDateTime=image.AcquisitionDate + image.AcquisitionTime,
                FrameAcquisitionDuration=float(image.ActualFrameDuration),
            ),
        )[0]
        for image in slices
    ]
    dataset.add_new("PixelData", "OW", b"".join(image.PixelData for image in slices))
    return dataset


def save(datasets, folder):
    """Files are named by their UIDs, so their order says nothing."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = [Path(folder) / f"{dataset.SOPInstanceUID}.dcm" for dataset in datasets]
    for dataset, path in zip(datasets, paths, strict=True):
        pydicom.dcmwrite(path, dataset, enforce_file_format=True)
    return paths


def _item(**tags):
    item = Dataset()
    item.update(tags)
    return [item]


def _decimals(values):
    return [format_number_as_ds(float(value)) for value in values]
