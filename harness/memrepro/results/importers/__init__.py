"""Other projects' result files, read into the same rows as a run's."""

from memrepro.results.importers.importer import Imported, import_file

__all__ = ["Imported", "import_file"]
