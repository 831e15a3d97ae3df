"""Buttons: poll with a reason, call the api, report."""
