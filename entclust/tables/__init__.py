"""All that knows how a table is stored: files, containers, scale, gaps and covariates."""
