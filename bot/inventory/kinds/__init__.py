"""One adapter a workload kind, so that nothing else needs to ask which kind it has."""
