"""Each rule is a function from a job's figures to findings. Causes come before what may follow from them."""

from tailrace.jobmanager.monitoring.rules.event_times import late_rows, wrong_time_units
from tailrace.jobmanager.monitoring.rules.load import bottlenecks, growing_state, hot_keys
from tailrace.jobmanager.monitoring.rules.waiting import held_watermarks, long_windows, no_input

RULES = (wrong_time_units, no_input, held_watermarks, long_windows, late_rows, hot_keys, bottlenecks, growing_state)
