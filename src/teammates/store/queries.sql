-- Every statement that the engine runs, by name. A list is bound as JSON.

-- name: opening
SELECT *, min(
    ifnull((SELECT min(due) FROM offer WHERE due IS NOT NULL), 1e18),
    ifnull((SELECT min(due) FROM claim WHERE due IS NOT NULL), 1e18),
    ifnull((SELECT min(resting_until) FROM member WHERE resting_until IS NOT NULL), 1e18)
) FROM settings

-- Members

-- name: member
SELECT * FROM member WHERE key = ?
-- name: members_called
SELECT * FROM member WHERE handle = ? ORDER BY machine
-- name: members
SELECT * FROM member ORDER BY rowid
-- name: member_count
SELECT count(*) FROM member WHERE NOT gone
-- name: members_clear
SELECT * FROM member INDEXED BY member_clear WHERE clear ORDER BY status_at
-- name: members_rested
SELECT * FROM member WHERE resting_until <= ?
-- name: seats
SELECT key, seat FROM member WHERE seat IS NOT NULL
-- name: seats_awaited
SELECT key, seat FROM member WHERE seat IS NOT NULL AND key IN (
    SELECT recipient FROM offer INDEXED BY offer_open WHERE sender = ? AND request AND outcome IS NULL
)
-- name: add_holder
INSERT OR IGNORE INTO holder VALUES (?, ?)
-- name: has_held
SELECT 1 FROM holder WHERE key = ? AND machine = ?
-- name: wakes_spent
SELECT count FROM wake WHERE sender = ? AND recipient = ?
-- name: spend_wake
INSERT INTO wake VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1
-- name: reset_wakes
DELETE FROM wake WHERE sender = ?

-- Messages

-- name: add_message
INSERT INTO message VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
-- name: message
SELECT * FROM message WHERE id = ?
-- name: message_number
SELECT number FROM message WHERE id = ?
-- name: message_by_key
SELECT * FROM message WHERE author = ? AND key = ?
-- name: key_of_message
SELECT key FROM message WHERE id = ?
-- name: set_extras
UPDATE message SET extras = ? WHERE id = ?
-- name: mark_late
UPDATE message SET late = 1 WHERE id = ?
-- name: seq
SELECT seq FROM thread WHERE author = ? AND thread = ?
-- name: set_seq
INSERT INTO thread VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET seq = ?3
-- name: replies
SELECT * FROM message WHERE task = ? AND re IS NOT NULL ORDER BY number
-- name: decisions
SELECT * FROM message AS it INDEXED BY message_decision WHERE kind = 'decision'
AND NOT EXISTS (SELECT 1 FROM message WHERE kind = 'decision' AND supersedes = it.id) ORDER BY number
-- name: decisions_accepted_here
SELECT * FROM message INDEXED BY message_decision WHERE kind = 'decision' AND origin = '' ORDER BY number
-- name: latest_messages
SELECT number FROM message WHERE number >= ? ORDER BY number DESC LIMIT ?
-- name: messages_from
SELECT * FROM message WHERE number >= ? ORDER BY number LIMIT ?
-- name: last_message
SELECT ifnull(max(number), 0) FROM message
-- name: message_time
SELECT at FROM message WHERE number >= ? ORDER BY number LIMIT 1

-- Offers

-- name: offer
SELECT * FROM offer WHERE message = ? AND recipient = ? AND offer = ?
-- name: offers
SELECT * FROM offer WHERE message = ? ORDER BY offer
-- name: receipts
SELECT ifnull(name, recipient), ifnull(outcome, progress), position, attempt, reason, seen_at, ended_at, reply,
    recipient, lane, rank
FROM offer LEFT JOIN member ON key = recipient WHERE message = ? AND NOT replaced
-- name: offer_to
SELECT * FROM offer WHERE message = ? AND recipient = ? ORDER BY offer DESC LIMIT 1
-- name: shelf
SELECT lane, sum(count) FROM shelf WHERE recipient = ? AND count > 0 GROUP BY lane
-- name: shelves
SELECT DISTINCT recipient, lane FROM shelf WHERE count > 0
-- name: lane
SELECT * FROM offer INDEXED BY offer_lane WHERE recipient = ? AND lane = ? ORDER BY rank, message LIMIT ?
-- name: lane_unseen
SELECT * FROM offer INDEXED BY offer_lane WHERE recipient = ? AND lane = ? AND progress = 'queued'
ORDER BY rank, message LIMIT ?
-- name: lane_requests
SELECT * FROM offer INDEXED BY offer_lane WHERE recipient = ? AND lane = ? AND request ORDER BY rank, message LIMIT ?
-- name: lane_pooled
SELECT * FROM offer INDEXED BY offer_pooled WHERE recipient = ? AND lane = ? AND pool IS NOT NULL LIMIT ?
-- name: pool_head
SELECT * FROM offer AS it INDEXED BY offer_lane WHERE recipient = ?1 AND lane = ?2 AND sender != ?3
AND NOT EXISTS (SELECT 1 FROM offer WHERE message = it.message AND recipient = ?3 AND outcome = 'rejected')
ORDER BY rank, message LIMIT 1
-- name: queued_from
SELECT message FROM offer INDEXED BY offer_lane WHERE recipient = ?1 AND rank = ?2 AND message >= ?3
AND lane IN ('urgent', 'question', 'subtask', 'task', 'subpool', 'pool') ORDER BY message LIMIT ?4
-- name: queued_before
SELECT count(*) FROM offer INDEXED BY offer_lane WHERE recipient = ?1 AND rank = ?2 AND message < ?3
AND lane IN ('urgent', 'question', 'subtask', 'task', 'subpool', 'pool')
-- name: queued_up_to_rank
SELECT ifnull(sum(count), 0) FROM shelf WHERE recipient = ? AND rank <= ?
AND +lane IN ('urgent', 'question', 'subtask', 'task', 'subpool', 'pool')
-- name: previous_update
SELECT offer.* FROM message INDEXED BY message_reply CROSS JOIN offer ON offer.message = number
WHERE task = ? AND re IS NOT NULL AND message.kind = 'update' AND author = ? AND number < ? AND recipient = ?
ORDER BY number DESC LIMIT 1
-- name: open_replies
SELECT offer.* FROM message INDEXED BY message_reply CROSS JOIN offer ON offer.message = number
WHERE task = ? AND re = ? AND message.kind = ? AND recipient = ? AND lane != 'done' ORDER BY number
-- name: has_closed
SELECT id FROM message WHERE task = ? AND re = ? AND author = ? AND offer = ?
AND kind IN ('answer', 'reject', 'fail') LIMIT 1
-- name: newer_from
SELECT count(*) FROM offer INDEXED BY offer_lane WHERE recipient = ?1 AND sender = ?2 AND message > ?3
AND progress = 'queued' AND (lane, rank) IN (SELECT lane, rank FROM shelf WHERE recipient = ?1 AND count > 0)
-- name: awaited
SELECT * FROM offer WHERE awaited_by = ?
-- name: awaits
-- One that is blocked does not count: it may be waiting for this very request.
SELECT 1 FROM offer WHERE awaited_by = ? AND lane != 'after' LIMIT 1
-- name: offers_due
SELECT * FROM offer WHERE due <= ? ORDER BY due
-- name: asked
SELECT * FROM offer INDEXED BY offer_open WHERE sender = ? AND request AND outcome IS NULL ORDER BY message LIMIT ?
-- name: has_asked
SELECT 1 FROM offer INDEXED BY offer_open WHERE sender = ? AND request AND outcome IS NULL LIMIT 1
-- name: open_requests
SELECT message FROM offer INDEXED BY offer_open WHERE request AND outcome IS NULL
AND sender IN (SELECT key FROM member WHERE ?1 IS NULL OR key = ?1) AND message > ?2 ORDER BY message LIMIT ?3
-- name: ended_requests
SELECT message FROM (
    SELECT message, sender, recipient FROM offer INDEXED BY offer_ended
    WHERE request AND outcome IS NOT NULL AND ended_at >= ?3 ORDER BY ended_at DESC LIMIT ?4
) WHERE ?1 IS NULL OR ?1 IN (sender, recipient) LIMIT ?2
-- name: message_numbered
SELECT * FROM message WHERE number = ?
-- name: dead_letters
SELECT * FROM offer INDEXED BY offer_dead WHERE outcome = 'dead' AND NOT replaced AND origin = ''
-- name: inbox
SELECT it.* FROM offer AS it INDEXED BY offer_lane CROSS JOIN message ON number = it.message
WHERE recipient = :me AND lane = :lane AND rank = :rank AND NOT replaced
AND (:author IS NULL OR author = :author) AND (:kind IS NULL OR it.kind = :kind)
AND (:thread IS NULL OR thread = :thread) AND (:state IS NULL OR ifnull(outcome, progress) = :state)
AND (NOT :actionable OR (request AND lane NOT IN ('done', 'held')))
ORDER BY it.message DESC LIMIT :limit
-- name: shelf_ranks
SELECT lane, rank FROM shelf WHERE recipient = ? AND count > 0
-- name: add_dependency
INSERT OR IGNORE INTO dependency VALUES (?, ?)
-- name: dependents
SELECT message FROM dependency WHERE needs = ?
-- name: drop_dependency
DELETE FROM dependency WHERE needs = ? AND message = ?

-- Search

-- name: unindexed
SELECT number, ifnull(subject || char(10), '') || body, author, recipients, kind, thread FROM message
WHERE number > ? ORDER BY number
-- name: index
INSERT INTO search (rowid, text, tags) VALUES (?, ?, ?)
-- name: search
SELECT number FROM (
    SELECT number, bm25(search, 1, 0) AS score FROM search CROSS JOIN message ON number = search.rowid
    WHERE search MATCH :query
    AND (:author IS NULL OR author = :author) AND (:kind IS NULL OR kind = :kind)
    AND (:thread IS NULL OR thread = :thread)
    AND (:reader IS NULL OR author = :reader OR kind = 'decision' OR EXISTS (
        SELECT 1 FROM offer WHERE message = number AND recipient = :reader
    ))
    AND ((:state IS NULL AND NOT :actionable) OR EXISTS (
        SELECT 1 FROM offer WHERE message = number AND NOT replaced
        AND (:state IS NULL OR ifnull(outcome, progress) = :state) AND (NOT :actionable OR (request AND lane != 'done'))
    ))
    ORDER BY search.rowid DESC LIMIT :matches
) ORDER BY score, number DESC LIMIT :limit

-- Events and bells

-- name: add_event
INSERT INTO event VALUES (NULL, ?, ?, ?, ?, ?)
-- name: events_from
SELECT event.*, sender, recipients, kind, thread FROM event LEFT JOIN message USING (id)
WHERE event.number >= ? ORDER BY event.number LIMIT ?
-- name: last_event
SELECT ifnull(max(number), 0) FROM event
-- name: event_time
SELECT at FROM event WHERE number >= ? ORDER BY number LIMIT 1
-- name: listen
INSERT OR IGNORE INTO listener VALUES (?, ?)
-- name: unlisten
DELETE FROM listener WHERE bell = ?
-- name: listeners
SELECT bell FROM listener WHERE topic = ?
-- name: bells
SELECT DISTINCT bell FROM listener

-- Claims

-- name: claims
SELECT * FROM claim ORDER BY rowid
-- name: claim
SELECT * FROM claim WHERE id = ?
-- name: claims_of
SELECT * FROM claim WHERE holder = ?
-- name: claims_for
SELECT * FROM claim WHERE holder = ? AND task = ?
-- name: claims_due
SELECT * FROM claim WHERE due <= ?
-- name: claims_near
SELECT * FROM claim WHERE rowid IN (
    SELECT rowid FROM (
        SELECT rowid, tail FROM claim WHERE head IN (SELECT value FROM json_each(?1))
        UNION ALL SELECT rowid, tail FROM claim WHERE head > ?2 AND head < ?2 || char(1114111)
    ) WHERE substr(?3, -length(tail), length(tail)) = tail OR substr(tail, -length(?3), length(?3)) = ?3
) ORDER BY rowid

-- Streams

-- name: machines
SELECT * FROM machine ORDER BY rowid
-- name: machine
SELECT * FROM machine WHERE id = ?
-- name: open_streams
INSERT INTO stream (machine, lane) VALUES (?1, 0), (?1, 1)
-- name: drop_streams
DELETE FROM stream WHERE machine = :id; DELETE FROM outbox WHERE machine = :id; DELETE FROM parked WHERE machine = :id
-- name: count_record
UPDATE stream SET written = written + 1 WHERE machine = ? AND lane = ?
-- name: add_record
INSERT INTO outbox SELECT machine, lane, written, ?3 FROM stream WHERE machine = ?1 AND lane = ?2
-- name: outgoing
SELECT number, length(record) FROM outbox WHERE machine = ? AND lane = ? AND number > ? ORDER BY number LIMIT ?
-- name: records
SELECT number, record FROM outbox WHERE machine = ? AND lane = ? AND number BETWEEN ? AND ? ORDER BY number
-- name: acked
DELETE FROM outbox WHERE machine = ? AND lane = ? AND number <= ?
-- name: streams
SELECT machine, lane, received, written,
    ifnull((SELECT min(number) - 1 FROM outbox WHERE (machine, lane) = (it.machine, it.lane)), written)
FROM stream AS it
-- name: received
SELECT received FROM stream WHERE machine = ? AND lane = ?
-- name: set_received
UPDATE stream SET received = ?3 WHERE machine = ?1 AND lane = ?2
-- name: park
INSERT INTO parked VALUES (NULL, ?, ?, ?, ?, ?)
-- name: parked_author
SELECT author FROM parked WHERE machine = ? AND id = ? LIMIT 1
-- name: parked_head
SELECT number, shift, record FROM parked WHERE machine = ? AND author = ? ORDER BY number LIMIT 1
-- name: unpark
DELETE FROM parked WHERE number = ?
-- name: open_offers_with
SELECT it.* FROM shelf CROSS JOIN offer AS it INDEXED BY offer_lane USING (recipient, lane, rank)
WHERE count > 0 AND machine = ?
-- name: asked_from
SELECT * FROM offer INDEXED BY offer_open WHERE request AND outcome IS NULL AND origin = ?

-- Pruning

-- name: prunable
SELECT number, id, extras IS NOT NULL FROM message AS it WHERE number >= :start AND number < :end
AND NOT (kind = 'decision' AND NOT EXISTS (SELECT 1 FROM message WHERE kind = 'decision' AND supersedes = it.id))
AND NOT EXISTS (
    SELECT 1 FROM offer WHERE message IN (it.number, (SELECT number FROM message WHERE id = it.task))
    AND (lane != 'done' OR (request AND outcome IS NULL) OR (outcome = 'dead' AND NOT replaced) OR ended_at >= :before)
)
AND NOT EXISTS (SELECT 1 FROM message WHERE task = it.task AND re IS NOT NULL AND number >= :last)
AND NOT EXISTS (
    SELECT 1 FROM message CROSS JOIN offer ON offer.message = number WHERE task = it.task AND re IS NOT NULL
    AND lane != 'done'
)
AND NOT EXISTS (SELECT 1 FROM dependency WHERE needs = it.task)
-- name: prune_message
DELETE FROM offer WHERE message = :number; DELETE FROM search WHERE rowid = :number;
DELETE FROM message WHERE number = :number
-- name: prune_events
DELETE FROM event WHERE number >= ? AND number < ?
-- name: count_events
SELECT count(*) FROM event WHERE number >= ? AND number < ?
-- name: first_message
SELECT ifnull(min(number), 0) FROM message
-- name: first_event
SELECT ifnull(min(number), 0) FROM event
-- name: outbox_files
SELECT DISTINCT record ->> '$[1][0]' FROM outbox WHERE lane = 1
