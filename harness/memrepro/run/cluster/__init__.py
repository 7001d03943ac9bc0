"""Cases on a Dask cluster. Workers run the usual pipeline; the ledger and the budget stay where the command is."""
