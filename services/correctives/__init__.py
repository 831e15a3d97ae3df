"""The work behind Generate Correctives."""
