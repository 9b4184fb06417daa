-- A message is found by the end of its id, and a run is known by what it began for.

CREATE INDEX message_short_id ON message (substr(id, -6));
ALTER TABLE member ADD run_for TEXT;
