"""The people of a shared service: who may come in, how far each may go, and with which token."""
