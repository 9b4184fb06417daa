"""Reading the store, for the API's answers and for `team doctor`."""
