"""Any Gymnasium environment, behind the environment contract."""
