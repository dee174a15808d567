"""What the API server does to an object that is being created."""
