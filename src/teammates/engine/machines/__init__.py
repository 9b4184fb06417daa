"""The records that machines exchange. A team on one machine needs none of this."""
