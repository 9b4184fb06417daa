"""Views of a whole team: the dashboard, the report and exports."""
