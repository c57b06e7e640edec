"""Words that the parts of the PDF and the DICOM report share."""

from bapl.result import PhysicianRead, Result


def scale_name(result: Result) -> str:
    return "Grade" if result.bapl is None else "BAPL"


def read_circumstances(read: PhysicianRead) -> str:
    reader = f" by {read.reader}" if read.reader.strip() else ""
    return f"Read{reader}, {'blinded' if read.blinded else 'not blinded'} to the model's grade."
