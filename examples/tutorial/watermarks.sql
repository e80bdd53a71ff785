SELECT id, ordered_at, CURRENT_WATERMARK(ordered_at) AS watermark_before FROM orders;
