"""What DataStream functions subclass, receive and emit. `tailrace.datastream` offers these under PyFlink's paths."""
