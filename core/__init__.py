"""Schedule visualization and accounting for batch clusters."""
