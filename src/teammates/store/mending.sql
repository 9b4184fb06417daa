-- What engine/mending.py looks for, once, in a store of format 1.

-- name: deferred
SELECT DISTINCT id FROM offer WHERE lane = 'after'
-- name: withdrawn
SELECT told.* FROM offer AS ended
JOIN message ON message.id = ended.reply
JOIN offer AS told ON told.message = message.number AND told.recipient = ended.sender
JOIN member ON member.key = told.recipient
WHERE ended.request AND NOT ended.replaced AND NOT member.gone AND told.origin = '' AND NOT told.replaced
AND told.outcome IN ('canceled', 'superseded') AND told.seen_at IS NULL
-- name: orphaned
SELECT offer.* FROM offer JOIN member ON member.key = offer.sender
WHERE request AND lane = 'done' AND reply IS NULL AND NOT replaced AND NOT member.gone
AND origin != '' AND origin NOT IN (SELECT id FROM machine)
-- name: unsent
SELECT * FROM offer WHERE machine = ?1 AND lane != 'done' AND progress = 'sent' AND id NOT IN (
    SELECT record ->> '$[1][0][0]' FROM outbox WHERE machine = ?1 AND stream_kind = 0 AND record ->> '$[0]' = 'Mail'
)
