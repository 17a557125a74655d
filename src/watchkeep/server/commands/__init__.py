"""What the operator can ask for. The same functions serve a supervisor's API and a command without one."""
