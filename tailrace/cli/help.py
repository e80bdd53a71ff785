"""The answer to HELP."""

HELP = """\
A statement ends with a semicolon, and may take several lines.

  SELECT ...;                   Run a query. Ctrl-C stops it.
  INSERT INTO ...;              Start a job. One on endless input runs in the background.
  CREATE, ALTER, DROP ...;      Declare tables, views, functions and databases.
  SHOW TABLES;  DESCRIBE name;  See what is declared. Also SHOW VIEWS, FUNCTIONS and CREATE TABLE name.
  EXPLAIN ...;                  Draw the plan of a query or an INSERT.
  SET 'key' = 'value';  RESET;  Change options. SET; lists them.
  SHOW JOBS;                    List the jobs of the cluster.
  STOP JOB 'id';                Stop one at a checkpoint. Add WITH SAVEPOINT or WITH DRAIN, or both.
  CLEAR;                        Clear the screen.
  QUIT;                         Leave, as EXIT; and Ctrl-D do.

SET 'sql-client.execution.result-mode' to 'table', 'changelog' or 'tableau' to choose how results are shown.
Tab completes, the up arrow and Ctrl-R bring back earlier statements, and Ctrl-C drops what you have typed."""
