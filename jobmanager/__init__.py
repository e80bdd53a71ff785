"""The job manager: it turns SQL into plans and plans into job graphs, and sees jobs through on the workers."""
