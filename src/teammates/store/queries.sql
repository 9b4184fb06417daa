-- Every statement that the engine runs, by name. A list is bound as JSON. A statement that writes must begin with
-- its verb, since that is how `database.py` knows to run it only under the lock.

-- name: opening
SELECT *, (SELECT at FROM event ORDER BY number DESC LIMIT 1), (SELECT min(catch_up_until) FROM machine), min(
    ifnull((SELECT min(due) FROM offer WHERE due IS NOT NULL), 1e18),
    ifnull((SELECT min(due) FROM claim WHERE due IS NOT NULL), 1e18),
    ifnull((SELECT min(backoff_until) FROM member WHERE backoff_until IS NOT NULL), 1e18),
    ifnull((SELECT min(warn_at) FROM member WHERE warn_at IS NOT NULL), 1e18)
) FROM settings
-- name: uncounted
SELECT * FROM uncounted_time
-- name: add_uncounted_time
INSERT INTO uncounted_time VALUES (?, ?); DELETE FROM uncounted_time WHERE rowid <= last_insert_rowid() - 200
-- name: extend_uncounted_time
UPDATE uncounted_time SET ended_at = ?2, seconds = seconds + ?2 - ?1
WHERE rowid = (SELECT max(rowid) FROM uncounted_time) AND ended_at = ?1 AND ?2 >= ?1 RETURNING 1
-- name: add_setback
INSERT OR IGNORE INTO setback SELECT 'message', ifnull(max(number), 0) + 1 FROM message
UNION ALL SELECT 'event', ifnull(max(number), 0) + 1 FROM event
-- name: setbacks
SELECT number FROM setback WHERE name = ? ORDER BY number

-- Members

-- name: member
SELECT * FROM member WHERE key = ?
-- name: member_called
SELECT * FROM member INDEXED BY member_handle WHERE handle = ? AND NOT gone ORDER BY machine
-- name: members
SELECT * FROM member ORDER BY rowid
-- name: members_present
SELECT * FROM member INDEXED BY member_present WHERE NOT gone ORDER BY rowid
-- name: person_on
SELECT * FROM member INDEXED BY member_present WHERE NOT gone AND human AND machine = ? ORDER BY rowid DESC LIMIT 1
-- name: members_changed
SELECT * FROM member INDEXED BY member_changed WHERE changed > ? ORDER BY rowid
-- name: members_to_warn_of
SELECT * FROM member WHERE warn_at <= ?
-- name: member_count
SELECT count(*) FROM member INDEXED BY member_present WHERE NOT gone
-- name: guests_here
SELECT * FROM member WHERE guest AND machine = '' ORDER BY rowid
-- name: members_available
SELECT * FROM member INDEXED BY member_available WHERE available ORDER BY status_at
-- name: members_stalled
SELECT * FROM member INDEXED BY member_stalled WHERE stalled_at IS NOT NULL AND NOT gone
-- name: members_past_backoff
SELECT * FROM member WHERE backoff_until <= ?
-- name: seats
SELECT key, seat FROM member INDEXED BY member_seated WHERE seat IS NOT NULL
-- name: seats_awaited
SELECT key, seat FROM member WHERE seat IS NOT NULL AND key IN (
    SELECT recipient FROM offer INDEXED BY offer_open WHERE sender = ? AND request AND outcome IS NULL
)
-- name: add_holder
INSERT OR IGNORE INTO holder VALUES (?, ?)
-- name: has_held
SELECT 1 FROM holder WHERE key = ? AND machine = ?
-- name: holders
SELECT machine FROM holder WHERE key = ?
-- name: wakes_spent
SELECT count FROM wake WHERE sender = ? AND recipient = ?
-- name: spend_wake
INSERT INTO wake VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1
-- name: reset_wakes
DELETE FROM wake WHERE sender = ?
-- name: spending
SELECT * FROM spending WHERE task = ? AND member = ? AND ledger = ?
-- name: spending_on
SELECT * FROM spending WHERE task = ?
-- name: spending_of
SELECT ifnull(sum(tokens), 0), total(cost) FROM spending WHERE task = '' AND member = ?
-- name: spending_untold
SELECT * FROM spending INDEXED BY spending_untold WHERE member = ? AND untold_since IS NOT NULL

-- Messages

-- name: add_message
INSERT INTO message VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
-- name: message
SELECT * FROM message WHERE id = ?
-- name: ids_ending_with
SELECT id FROM message WHERE substr(id, -6) = substr(?1, -6) AND substr(id, -length(?1)) = ?1 LIMIT 10
-- name: message_number
SELECT number FROM message WHERE id = ?
-- name: message_by_key
SELECT * FROM message WHERE id = (SELECT id FROM sent WHERE author = ? AND key = ?)
-- name: sent
SELECT id, digest, created_at, files FROM sent WHERE author = ? AND key = ?
-- name: was_sent
SELECT 1 FROM sent WHERE author = ? AND id = ? LIMIT 1
-- name: add_sent
INSERT OR REPLACE INTO sent VALUES (?, ?, ?, ?, ?, ?)
-- name: sent_without_digest
SELECT author, key, id FROM message JOIN sent USING (author, key, id) WHERE number = ? AND digest IS NULL
-- name: set_digest
UPDATE sent SET digest = ?3 WHERE author = ?1 AND key = ?2
-- name: free_key
UPDATE message SET key = NULL WHERE id = (SELECT id FROM sent WHERE author = ? AND key = ?)
-- name: set_origin
UPDATE message SET origin = ? WHERE id = ?
-- name: results_of
SELECT digest FROM handed_on WHERE message = ? ORDER BY place
-- name: result
SELECT task, sender, body, place FROM result WHERE digest = ?
-- name: has_result
SELECT 1 FROM result WHERE digest = ?
-- name: add_result
INSERT INTO result VALUES (?, ?, ?, ?, ?)
-- name: hand_on
INSERT OR IGNORE INTO handed_on VALUES (?, ?, ?)
-- name: retire
INSERT OR IGNORE INTO retired VALUES (?)
-- name: retired
SELECT id FROM retired
-- name: is_retired
SELECT 1 FROM retired WHERE id = ?
-- name: key_of_message
SELECT key FROM message WHERE id = ?
-- name: set_extras
UPDATE message SET extras = ? WHERE id = ?
-- name: drop_deadline
UPDATE message SET deadline_at = NULL WHERE id = ?
-- name: mark_late
UPDATE message SET late = 1 WHERE id = ?
-- name: next_numbers
SELECT ifnull((SELECT max(number) FROM message), 0) + 1,
    ifnull((SELECT seq FROM thread WHERE author = ? AND thread = ?), 0) + 1
-- name: set_seq
INSERT INTO thread VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET seq = ?3
-- name: replies
SELECT * FROM message WHERE task = ? AND re IS NOT NULL ORDER BY number
-- name: replies_to_note
SELECT * FROM message INDEXED BY message_reply WHERE task IS ? AND re = ?
-- name: last_questions_for
SELECT * FROM message WHERE kind = 'question' AND parent = ? AND thread != ? ORDER BY number DESC LIMIT ?
-- name: successor
SELECT id FROM message WHERE number > ? AND supersedes = ? LIMIT 1
-- name: decisions
SELECT * FROM message INDEXED BY message_decision WHERE kind = 'decision' AND id NOT IN retired ORDER BY number
-- name: latest_messages
SELECT number FROM message WHERE number >= ? AND at >= ? ORDER BY number DESC LIMIT ?
-- name: messages_from
SELECT * FROM message WHERE number >= ? AND at >= ? ORDER BY number LIMIT ?
-- name: last_message
SELECT ifnull(max(number), 0) FROM message
-- name: message_time
SELECT at FROM message WHERE number >= ? AND number < ? ORDER BY number LIMIT 1

-- Offers

-- name: offer
SELECT * FROM offer WHERE message = ? AND recipient = ? AND offer = ?
-- name: offers
SELECT * FROM offer WHERE message = ? ORDER BY offer
-- name: receipts
SELECT ifnull(name, recipient), recipient, lane, rank,
    ifnull(outcome, progress), position, attempt, reason, seen_at, ended_at, reply
FROM offer LEFT JOIN member ON key = recipient WHERE message = ? AND NOT replaced
-- name: offer_to
SELECT * FROM offer WHERE message = ? AND recipient = ? ORDER BY offer DESC LIMIT 1
-- name: lane_sizes
SELECT lane, sum(count) FROM lane_size WHERE recipient = ? AND count > 0 GROUP BY lane
-- name: all_lane_sizes
SELECT recipient, lane, sum(count) FROM lane_size WHERE count > 0 GROUP BY recipient, lane
-- name: filled_lanes
SELECT DISTINCT recipient, lane FROM lane_size WHERE count > 0
-- name: drop_empty_lanes
DELETE FROM lane_size WHERE recipient = ? AND count = 0
-- name: lane
SELECT * FROM offer INDEXED BY offer_lane WHERE recipient = ? AND lane = ? ORDER BY rank, message LIMIT ?
-- name: lane_unseen
SELECT * FROM offer INDEXED BY offer_lane WHERE recipient = ? AND lane = ? AND progress = 'queued'
ORDER BY rank, message LIMIT ?
-- name: newest_unseen
SELECT * FROM offer INDEXED BY offer_lane WHERE recipient = ? AND lane = ? AND rank = ? AND progress = 'queued'
ORDER BY message DESC LIMIT ?
-- name: lane_requests
SELECT * FROM offer INDEXED BY offer_lane WHERE recipient = ? AND lane = ? AND request ORDER BY rank, message LIMIT ?
-- name: lane_pooled
SELECT * FROM offer INDEXED BY offer_pooled WHERE recipient = ? AND lane = ? AND pool IS NOT NULL LIMIT ?
-- name: lane_caught_up
SELECT * FROM offer INDEXED BY offer_lane WHERE recipient = ? AND lane = ?
AND origin NOT IN (SELECT id FROM machine WHERE catch_up_until IS NOT NULL) ORDER BY rank, message LIMIT ?
-- name: lane_unwarned
SELECT * FROM offer INDEXED BY offer_lane WHERE recipient = ? AND lane = ? AND request AND NOT warned
ORDER BY rank, message LIMIT ?
-- name: warned
SELECT * FROM offer INDEXED BY offer_warned WHERE recipient = ? AND warned AND lane != 'done'
-- name: untold
SELECT * FROM offer INDEXED BY offer_untold WHERE sender = ? AND untold
-- name: heirs
SELECT machine FROM heir WHERE message = ?
-- name: add_heir
INSERT OR IGNORE INTO heir VALUES (?, ?)
-- name: drop_heir
DELETE FROM heir WHERE message = ? AND machine = ?
-- name: notes_from
-- Among the newest thousand, so that a flood costs no more than that.
SELECT * FROM (
    SELECT * FROM offer INDEXED BY offer_lane WHERE recipient = ?1 AND lane = ?2 AND rank = 0 AND message > ?4
    ORDER BY message DESC LIMIT 1000
) WHERE sender = ?3 ORDER BY message LIMIT ?5
-- name: expire_notes
UPDATE offer SET due = ?3 WHERE recipient = ?1 AND lane = ?2 AND NOT request
-- name: pool_head
-- The first after a rank and a message.
SELECT * FROM offer AS it INDEXED BY offer_lane WHERE recipient = ?1 AND lane = ?2 AND sender != ?3
AND (rank, message) > (?4, ?5)
AND NOT EXISTS (SELECT 1 FROM offer WHERE message = it.message AND recipient = ?3 AND outcome = 'rejected')
ORDER BY rank, message LIMIT 1
-- name: pool_head_for_code
-- The same, but nobody reviews their own change, and a plan's task may need a worktree or wait for its files.
SELECT * FROM offer AS it INDEXED BY offer_lane WHERE recipient = ?1 AND lane = ?2 AND sender != ?3
AND NOT EXISTS (SELECT 1 FROM offer WHERE message = it.message AND recipient = ?3 AND outcome = 'rejected')
AND (rank, message) > (?4, ?5) AND NOT EXISTS (SELECT 1 FROM change WHERE review = it.id AND worker = ?3)
AND (?6 OR NOT EXISTS (SELECT 1 FROM planned WHERE task = it.id AND needs_worktree))
AND NOT EXISTS (
    SELECT 1 FROM planned_file AS mine CROSS JOIN planned_file AS other INDEXED BY planned_file_under_way USING (file)
    WHERE mine.task = it.id AND other.under_way AND other.task != it.id
)
ORDER BY rank, message LIMIT 1
-- name: pool_rejected
SELECT * FROM offer AS it INDEXED BY offer_lane WHERE recipient = ? AND lane IN ('pool', 'subpool') AND offer > 1
AND EXISTS (SELECT 1 FROM offer WHERE message = it.message AND outcome = 'rejected')
-- name: queued_from
SELECT message FROM offer INDEXED BY offer_lane WHERE recipient = ?1 AND rank = ?2 AND message >= ?3
AND lane IN ('urgent', 'question', 'subtask', 'task', 'subpool', 'pool') ORDER BY message LIMIT ?4
-- name: queued_before
SELECT count(*) FROM offer INDEXED BY offer_lane WHERE recipient = ?1 AND rank = ?2 AND message < ?3
AND lane IN ('urgent', 'question', 'subtask', 'task', 'subpool', 'pool')
-- name: queued_up_to_rank
SELECT ifnull(sum(count), 0) FROM lane_size WHERE recipient = ? AND rank <= ?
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
AND kind IN ('answer', 'approve', 'changes', 'reject', 'fail') AND id NOT IN withheld LIMIT 1
-- name: newer_from
SELECT count(*) FROM offer INDEXED BY offer_lane WHERE recipient = ?1 AND sender = ?2 AND message > ?3
AND progress = 'queued' AND (lane, rank) IN (SELECT lane, rank FROM lane_size WHERE recipient = ?1 AND count > 0)
-- name: awaited
SELECT * FROM offer WHERE awaited_by = ?
-- name: awaits
SELECT 1 FROM offer WHERE awaited_by = ? AND request AND lane != 'after' LIMIT 1
-- name: awaited_reply_at
SELECT max(since) FROM offer WHERE awaited_by = ? AND NOT request
-- name: offers_due
SELECT message, recipient, offer FROM offer WHERE due <= ? ORDER BY due LIMIT ?
-- name: asked
SELECT * FROM offer INDEXED BY offer_open WHERE sender = ? AND request AND outcome IS NULL ORDER BY message LIMIT ?
-- name: has_asked
SELECT 1 FROM offer INDEXED BY offer_open WHERE sender = ? AND request AND outcome IS NULL LIMIT 1
-- name: open_requests
SELECT message FROM offer INDEXED BY offer_open WHERE request AND outcome IS NULL
AND sender IN (
    SELECT key FROM member INDEXED BY member_present WHERE NOT gone AND (?1 IS NULL OR key = ?1)
    UNION ALL SELECT 'guard' WHERE ?1 IS NULL
)
AND message > ?2 ORDER BY message LIMIT ?3
-- name: ended_requests
SELECT message FROM (
    SELECT message, sender, recipient FROM offer INDEXED BY offer_ended
    WHERE request AND outcome IS NOT NULL AND ended_at >= ?3 ORDER BY ended_at DESC LIMIT ?4
) WHERE ?1 IS NULL OR ?1 IN (sender, recipient) LIMIT ?2
-- name: message_numbered
SELECT * FROM message WHERE number = ?
-- name: dead_letters
SELECT * FROM offer INDEXED BY offer_unanswered
WHERE outcome != 'answered' AND outcome = 'dead' AND replaced = 0 AND origin = '' AND NOT dismissed
-- name: told_before
-- The last value says that it is a quotation. One of those that was left unread here does not count.
SELECT 1 FROM message INDEXED BY message_reply CROSS JOIN offer ON offer.message = number
WHERE task IS ? AND re = ? AND message.offer = ? AND message.origin != ? AND body = ? AND author = 'guard'
AND recipient = ? AND outcome IS NULL AND NOT (? AND progress = 'superseded')
-- name: undone
SELECT 1 FROM message INDEXED BY message_reply WHERE task = ? AND re = ? AND supersedes = ? AND author = 'guard'
-- name: called_off_here
-- The notice that an asker gets of its own call-off is the only one that names no offer.
SELECT 1 FROM message INDEXED BY message_reply WHERE task = ? AND re = ? AND kind = 'notice' AND origin = ''
AND offer = 0 AND recipients = ? LIMIT 1
-- name: unread_in_thread
SELECT count(*) FROM offer INDEXED BY offer_lane CROSS JOIN message ON number = offer.message
WHERE recipient = ? AND lane IN ('next', 'posted') AND thread = ?
-- name: inbox
SELECT number FROM offer AS it INDEXED BY offer_lane CROSS JOIN message ON number = it.message
WHERE recipient = :me AND lane = :lane AND rank = :rank AND NOT replaced
AND (:author IS NULL OR author = :author) AND (:kind IS NULL OR it.kind = :kind)
AND (:thread IS NULL OR thread = :thread) AND (:state IS NULL OR ifnull(outcome, progress) = :state)
AND (NOT :actionable OR (request AND lane NOT IN ('done', 'held')))
ORDER BY it.message DESC LIMIT :limit
-- name: filled_ranks
SELECT lane, rank FROM lane_size WHERE recipient = ? AND count > 0
-- name: add_dependency
INSERT OR IGNORE INTO dependency VALUES (?, ?)
-- name: dependents
SELECT message FROM dependency WHERE needs = ?
-- name: count_dependents
SELECT count(*) FROM dependency WHERE needs = ?
-- name: needed_by
SELECT needs FROM dependency WHERE message = ?
-- name: drop_dependencies
DELETE FROM dependency WHERE message = ?

-- Needs

-- name: alerts
SELECT number FROM offer INDEXED BY offer_lane CROSS JOIN message ON number = offer.message
WHERE recipient = ? AND lane IN ('next', 'card') AND NOT request
AND iif(author = 'guard', re IS NULL, priority = 'urgent') ORDER BY number DESC LIMIT ?
-- name: count_unread
SELECT (SELECT ifnull(sum(count), 0) FROM lane_size WHERE recipient = ?1 AND lane IN ('step', 'run')) + (
    SELECT count(*) FROM offer INDEXED BY offer_lane WHERE recipient = ?1 AND lane IN ('next', 'card') AND NOT request
)
-- name: needs_announced
SELECT key, announced FROM need WHERE key IN (SELECT value FROM json_each(?))
-- name: needs_dismissed
SELECT key, dismissed FROM need WHERE key IN (SELECT value FROM json_each(?))
-- name: set_need_announced
INSERT INTO need VALUES (?1, ?2, ?3, NULL) ON CONFLICT DO UPDATE SET announced = ?3
-- name: set_need_dismissed
INSERT INTO need VALUES (?1, ?2, ?3, ?3) ON CONFLICT DO UPDATE SET announced = ?3, dismissed = ?3
-- name: forget_needs
DELETE FROM need WHERE message = ?
-- name: add_unannounced
INSERT OR IGNORE INTO unannounced VALUES (?, ?)
-- name: unannounced
SELECT message FROM unannounced ORDER BY message LIMIT 1000
-- name: take_unannounced
DELETE FROM unannounced WHERE message = ? RETURNING 1
-- name: drop_stale_unannounced
DELETE FROM unannounced WHERE at < ?

-- Search

-- name: unindexed
SELECT number, ifnull(subject || char(10), '') || body, author, recipients, kind, thread FROM message
WHERE number > ? ORDER BY number
-- name: index
INSERT INTO search (rowid, text, tags) VALUES (?, ?, ?)
-- name: search
SELECT number FROM (
    SELECT number, bm25(search, 1, 0) AS score FROM search CROSS JOIN message ON number = search.rowid
    WHERE search MATCH :query AND search.rowid BETWEEN :first AND :last
    AND (:among IS NULL OR +search.rowid IN (SELECT value FROM json_each(:among)))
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
-- name: actionable_messages
SELECT message FROM offer INDEXED BY offer_open WHERE request AND outcome IS NULL AND lane != 'done' LIMIT ?
-- name: messages_in_state
SELECT * FROM (
    SELECT message FROM offer INDEXED BY offer_unanswered WHERE outcome != 'answered' AND outcome = ?1 AND replaced = 0
    UNION ALL SELECT message FROM offer INDEXED BY offer_open WHERE request AND outcome IS NULL AND progress = ?1
    UNION ALL SELECT message FROM lane_size CROSS JOIN offer INDEXED BY offer_lane USING (recipient, lane, rank)
    WHERE count > 0 AND lane IN (SELECT value FROM json_each(?2)) AND progress = ?1
) LIMIT ?3

-- Events and bells

-- name: add_event
INSERT INTO event VALUES (NULL, ?, ?, ?, ?, ?)
-- name: events_from
SELECT event.*, sender, recipients, kind, thread FROM event LEFT JOIN message USING (id)
WHERE event.number >= ? AND event.at >= ? ORDER BY event.number LIMIT ?
-- name: last_event
SELECT ifnull(max(number), 0) FROM event
-- name: event_time
SELECT at FROM event WHERE number >= ? AND number < ? ORDER BY number LIMIT 1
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
SELECT id FROM claim WHERE due <= ? LIMIT ?
-- name: claim_count
SELECT count(*) FROM claim
-- name: claims_near
SELECT * FROM claim WHERE rowid IN (
    SELECT rowid FROM (
        SELECT rowid, tail FROM claim WHERE head IN (SELECT value FROM json_each(?1))
        UNION ALL SELECT rowid, tail FROM claim WHERE head > ?2 AND head < ?2 || char(1114111)
    ) WHERE substr(?3, -length(tail), length(tail)) = tail OR substr(tail, -length(?3), length(?3)) = ?3
) AND holder != ?4 ORDER BY rowid
-- name: claims_same
SELECT * FROM claim INDEXED BY claim_head WHERE (head, tail, glob, tree, holder) = (?, ?, ?, ?, ?)

-- The team's code

-- name: repository
SELECT * FROM repository WHERE id = ?
-- name: members_with_worktrees
SELECT * FROM member INDEXED BY member_present WHERE NOT gone AND worktree AND machine = '' ORDER BY rowid
-- name: change
SELECT * FROM change WHERE task = ?
-- name: change_in_review
SELECT * FROM change WHERE review = ?
-- name: changes_landing
SELECT * FROM change INDEXED BY change_landing WHERE landing
-- name: changes_uncleared
SELECT * FROM change INDEXED BY change_uncleared WHERE NOT cleared
-- name: offers_checking
SELECT it.* FROM lane_size CROSS JOIN offer AS it INDEXED BY offer_lane USING (recipient, lane, rank)
WHERE count > 0 AND lane = 'checking'
-- name: offers_in_review
SELECT it.* FROM lane_size CROSS JOIN offer AS it INDEXED BY offer_lane USING (recipient, lane, rank)
WHERE count > 0 AND lane = 'in_review'
-- name: withhold
INSERT INTO withheld VALUES (?)
-- name: is_withheld
SELECT 1 FROM withheld WHERE id = ?
-- name: stop_withholding
DELETE FROM withheld WHERE id = ?
-- name: add_planned
INSERT INTO planned VALUES (?, ?, ?, ?, ?, ?, NULL)
-- name: add_planned_file
INSERT OR IGNORE INTO planned_file VALUES (?, ?, 0)
-- name: planned
SELECT plan, place, needs_worktree FROM planned WHERE task = ?
-- name: items_of_plan
SELECT it.place, it.text, it.heading, it.task, it.state, offer.lane, offer.pool, offer.outcome FROM planned AS it
LEFT JOIN message ON message.id = it.task LEFT JOIN offer ON offer.message = message.number AND NOT offer.replaced
WHERE it.plan = ? ORDER BY it.rowid
-- name: planned_again
-- The task that a plan has sent for the same item since a time.
SELECT later.task FROM planned AS it CROSS JOIN planned AS later USING (plan, text, heading)
LEFT JOIN message ON message.id = later.task
WHERE it.task = ?1 AND later.rowid > it.rowid AND ifnull(created_at, ?2) >= ?2 ORDER BY later.rowid DESC LIMIT 1
-- name: plans
SELECT DISTINCT plan FROM planned
-- name: rename_plan
UPDATE planned SET plan = ?2 WHERE plan = ?1
-- name: reword_planned
UPDATE planned SET text = ?2, heading = ?3 WHERE task = ?1
-- name: set_planned_state
UPDATE planned SET state = ?2 WHERE task = ?1
-- name: set_under_way
UPDATE planned_file SET under_way = ?2 WHERE task = ?1

-- Streams

-- name: machines
SELECT * FROM machine ORDER BY rowid
-- name: machine
SELECT * FROM machine WHERE id = ?
-- name: member_order
SELECT * FROM member_order WHERE id = ?
-- name: drop_old_orders
DELETE FROM member_order WHERE abs(since - ?1) > ?2
-- name: rewind_timers
UPDATE offer INDEXED BY offer_due SET due = :now
WHERE due > :now AND (request OR lane = 'done' OR (lane = 'posted' AND NOT warned));
UPDATE claim SET due = :now WHERE due > :now
-- name: hasten_offers_with
UPDATE offer SET due = min(due, ?2) WHERE (message, recipient, offer) IN (
    SELECT message, recipient, offer FROM offer INDEXED BY offer_open WHERE request AND outcome IS NULL AND machine = ?1
)
-- name: open_streams
INSERT INTO stream (machine, stream_kind) VALUES (?1, 0), (?1, 1)
-- name: drop_streams
DELETE FROM stream WHERE machine = :id; DELETE FROM outbox WHERE machine = :id; DELETE FROM parked WHERE machine = :id
-- name: count_record
UPDATE stream SET written = written + 1, previous_tag = written_tag, written_tag = (written_tag * 31 + ?3) % 4294967291
WHERE machine = ?1 AND stream_kind = ?2
-- name: add_record
INSERT INTO outbox SELECT machine, stream_kind, written, ?3, previous_tag, written_tag, ?4 FROM stream
WHERE machine = ?1 AND stream_kind = ?2
-- name: written
SELECT written FROM stream WHERE machine = ? AND stream_kind = ?
-- name: tag_of
SELECT tag FROM outbox WHERE machine = ? AND stream_kind = ? AND number = ?
-- name: unsent_endings
SELECT record FROM outbox WHERE machine = ? AND stream_kind = 0 AND record ->> '$[0]' IN ('Ended', 'CallOff') ORDER BY number
-- name: outgoing
SELECT number, length(record), filled_from FROM outbox WHERE machine = ? AND stream_kind = ? AND number > ? ORDER BY number LIMIT ?
-- name: records
SELECT number, previous_tag, tag, record, filled_from FROM outbox WHERE machine = ? AND stream_kind = ? AND number BETWEEN ? AND ?
ORDER BY number
-- name: acked
DELETE FROM outbox WHERE machine = ? AND stream_kind = ? AND number <= ?
-- name: streams
SELECT machine, store, stream_kind, received, received_tag, written,
    ifnull((SELECT min(number) - 1 FROM outbox WHERE (machine, stream_kind) = (it.machine, it.stream_kind)), written)
FROM stream AS it CROSS JOIN machine ON id = it.machine
-- name: received
SELECT received FROM stream WHERE machine = ? AND stream_kind = ?
-- name: cursor
SELECT received, received_tag FROM stream WHERE machine = ? AND stream_kind = ?
-- name: set_received
UPDATE stream SET received = ?3, received_tag = ?4 WHERE machine = ?1 AND stream_kind = ?2
-- name: park
INSERT INTO parked VALUES (NULL, ?, ?, ?, ?, ?, ?)
-- name: parked_author
SELECT author FROM parked WHERE machine = ? AND id = ? LIMIT 1
-- name: parked_head
SELECT number, id, last_chunk, shift, record FROM parked WHERE machine = ? AND author = ? ORDER BY number LIMIT 1
-- name: parked_authors
SELECT DISTINCT author FROM parked WHERE machine = ?
-- name: parked_about
SELECT number, id, last_chunk, shift, record FROM parked WHERE machine = ? AND id = ? ORDER BY number
-- name: release_parked
UPDATE parked SET last_chunk = 0 WHERE machine = ? AND last_chunk IS NULL
-- name: incoming
SELECT machine, problem FROM incoming WHERE id = ?
-- name: incoming_from
SELECT id FROM incoming WHERE machine = ?
-- name: set_incoming
INSERT OR REPLACE INTO incoming VALUES (?, ?, ?)
-- name: drop_incoming
DELETE FROM incoming WHERE id = ?
-- name: owns_files
SELECT 1 FROM message WHERE id = ?1 UNION ALL SELECT 1 FROM incoming WHERE id = ?1 LIMIT 1
-- name: with_files
SELECT * FROM message WHERE number > ? AND extras IS NOT NULL AND json_array_length(extras, '$[0]') > 0
ORDER BY number LIMIT ?
-- name: unpark
DELETE FROM parked WHERE number = ?
-- name: open_offers_with
SELECT it.* FROM lane_size CROSS JOIN offer AS it INDEXED BY offer_lane USING (recipient, lane, rank)
WHERE count > 0 AND machine = ?
-- name: not_arrived
SELECT count(*), min(since), id FROM lane_size CROSS JOIN offer INDEXED BY offer_lane USING (recipient, lane, rank)
WHERE count > 0 AND lane IN ('away', 'posted') AND machine = ? AND progress = 'sent'
-- name: has_backlog
SELECT 1 FROM outbox WHERE machine = ? AND (filled_from IS NOT NULL OR record ->> '$[0]' = 'Mail') LIMIT 1
-- name: asked_from
SELECT * FROM offer INDEXED BY offer_open WHERE request AND outcome IS NULL AND origin = ?
-- name: unsettled_from
SELECT * FROM offer INDEXED BY offer_due WHERE due IS NOT NULL AND lane = 'done' AND origin = ?
-- name: stood_in_for
SELECT * FROM offer INDEXED BY offer_due WHERE due IS NOT NULL AND lane = 'done' AND origin = ?1 AND reply IS NOT NULL
UNION ALL
SELECT * FROM offer INDEXED BY offer_unanswered WHERE outcome != 'answered' AND origin = ?1 AND reply IS NOT NULL
-- name: open_offers_from
SELECT it.* FROM lane_size CROSS JOIN offer AS it INDEXED BY offer_lane USING (recipient, lane, rank)
WHERE count > 0 AND origin = ?

-- Pruning

-- name: prunable
-- A task goes as one: these are the messages that begin one, or belong to none.
SELECT number, id FROM message AS it WHERE number >= :start AND number < :end AND at < :before
AND (re IS NULL OR NOT EXISTS (SELECT 1 FROM message WHERE id = it.task AND re IS NULL))
AND (kind != 'decision' OR id IN retired)
AND NOT (kind = 'question' AND EXISTS (
    SELECT 1 FROM offer WHERE message = (SELECT number FROM message WHERE id = it.parent)
    AND (lane != 'done' OR (outcome = 'dead' AND NOT replaced AND origin = '' AND NOT dismissed))
))
AND NOT EXISTS (
    SELECT 1 FROM (
        SELECT it.number, it.id, it.at
        UNION ALL SELECT number, id, at FROM message WHERE task = it.id AND re IS NOT NULL
    ) AS part
    WHERE part.number >= :last OR part.at >= :before
    OR EXISTS (SELECT 1 FROM change WHERE task = part.id AND landing)
    OR EXISTS (
        SELECT 1 FROM result CROSS JOIN handed_on USING (digest) CROSS JOIN offer USING (message) WHERE task = part.id
        AND (lane != 'done' OR (outcome IN ('dead', 'failed', 'unanswered', 'timed_out') AND NOT replaced))
    )
    OR EXISTS (SELECT 1 FROM dependency WHERE needs = part.id) OR EXISTS (SELECT 1 FROM outbox WHERE filled_from = part.id)
    OR EXISTS (
        SELECT 1 FROM offer WHERE message = part.number AND (
            lane != 'done' OR (request AND outcome IS NULL) OR ended_at >= :before
            OR (origin NOT IN ('', '?') AND (untold OR (outcome IS NULL AND progress = 'superseded')))
            OR (outcome = 'dead' AND NOT replaced AND origin = '' AND NOT dismissed)
        )
    )
)
-- name: parts_of
SELECT number, id, extras IS NOT NULL FROM message WHERE id = ?1
UNION ALL SELECT number, id, extras IS NOT NULL FROM message WHERE task = ?1 AND re IS NOT NULL
-- name: prune_message
INSERT OR IGNORE INTO retired SELECT old.id FROM message AS new JOIN message AS old ON old.id = new.supersedes
WHERE new.number = :number AND old.task = old.id;
DELETE FROM search WHERE rowid = :number; DELETE FROM message WHERE number = :number
-- name: prune_events
DELETE FROM event WHERE number >= ? AND number < ? AND at < ?
-- name: count_events
SELECT count(*) FROM event WHERE number >= ? AND number < ? AND at < ?
-- name: first_message
SELECT ifnull(min(number), 0) FROM message
-- name: first_event
SELECT ifnull(min(number), 0) FROM event
