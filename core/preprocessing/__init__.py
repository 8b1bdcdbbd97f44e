"""From a table and a target to a dataset, and the pipeline that encodes new rows alike."""
