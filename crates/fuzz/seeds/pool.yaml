{"name": "json", "status": "maintenance", "volume_expiry": "14d", "shared_storage": "/mnt",
 "platforms": [{"name": "a", "rates": {"gpu_hour": 2}, "rdma": true}], "teams": [{"name": "t"}]}
