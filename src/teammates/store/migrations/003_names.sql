-- Plain names for tables, columns and records. Nothing else changes.

ALTER TABLE shelf RENAME TO lane_size;
ALTER TABLE lull RENAME TO uncounted_time;
ALTER TABLE member RENAME clear TO available;
ALTER TABLE member RENAME open_door TO everyone_is_peer;
ALTER TABLE member RENAME resting_until TO backoff_until;
ALTER TABLE member RENAME rests TO failures;
ALTER TABLE member RENAME trouble TO last_error;
ALTER TABLE member RENAME told TO roster_told;
ALTER TABLE member RENAME full TO context_full;
ALTER TABLE machine RENAME held_until TO catch_up_until;
ALTER TABLE stream RENAME lane TO stream_kind;
ALTER TABLE outbox RENAME lane TO stream_kind;
ALTER TABLE outbox RENAME needs TO filled_from;

DROP INDEX member_clear;
DROP INDEX member_resting;
DROP INDEX outbox_needs;
CREATE INDEX member_available ON member (status_at) WHERE available;
CREATE INDEX member_backoff ON member (backoff_until) WHERE backoff_until IS NOT NULL;
CREATE INDEX member_stalled ON member (stalled_at) WHERE stalled_at IS NOT NULL;
CREATE INDEX outbox_filled_from ON outbox (filled_from) WHERE filled_from IS NOT NULL;

UPDATE outbox SET record = json_replace(record, '$[0]', 'Presence') WHERE record ->> '$[0]' = 'Card';
