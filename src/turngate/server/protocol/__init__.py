"""The messages of the wire. The server checks requests against these types, and the schema is made from them."""
