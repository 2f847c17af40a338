"""A model that answers approval requests in the user's place."""
