FROM derived.host_names WHERE name <> host
