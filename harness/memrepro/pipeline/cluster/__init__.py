"""Cases on a Dask cluster. Workers run the usual pipeline; the ledger and budget stay with the command."""
