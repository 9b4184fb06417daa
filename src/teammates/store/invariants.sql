-- What must hold in a store whenever no transaction is open. Each statement finds the breaches of one rule, and gives
-- a sentence for a person and the id of the message concerned. No statement holds an empty line.

-- Every request ends

-- name: no_due_time
-- One that comes after others ends when they do.
SELECT format('The %s %s to %s is open, and no timer will ever end it.', kind, id, recipient), id
FROM offer AS it INDEXED BY offer_open WHERE request AND outcome IS NULL AND ifnull(due, 1e18) >= 1e18
AND NOT (lane = 'after' AND EXISTS (
    SELECT 1 FROM dependency CROSS JOIN message ON message.id = needs CROSS JOIN offer ON offer.message = number
    WHERE dependency.message = it.id AND outcome IS NULL
))
-- name: due_after_deadline
SELECT format('The timer of the %s %s is set for after its deadline.', kind, id), id
FROM offer INDEXED BY offer_open WHERE request AND outcome IS NULL AND lane NOT IN ('done', 'landing')
AND ifnull(due, 1e18) > deadline_at
-- name: limit_never_ends
SELECT format('Time counts for the %s %s, but no timer will hold it to its limit.', kind, id), id
FROM offer INDEXED BY offer_open WHERE request AND outcome IS NULL AND working_since IS NOT NULL
AND (time_limit IS NULL OR lane NOT IN ('active', 'remind') OR (SELECT paused OR capped FROM settings))
-- name: awaits_what_is_over
SELECT format('%s is over, yet a request still waits for it.', id), id
FROM offer WHERE awaited_by IS NOT NULL AND lane = 'done'
-- name: claim_never_ends
SELECT format('The claim of %s on %s will never lapse.', holder, glob), task FROM claim WHERE due IS NULL AND machine = ''

-- It ends once, and its asker learns how

-- name: ended_but_waiting
SELECT format('The %s %s has ended as %s, yet it still waits for %s.', kind, id, outcome, recipient), id
FROM offer WHERE (outcome IS NOT NULL OR replaced) AND lane != 'done'
-- name: offered_twice
SELECT format('The %s %s has %d current offers to %s.', kind, id, count(*), ifnull(pool, recipient)), id
FROM offer WHERE NOT replaced AND (origin = '' OR lane != 'done')
GROUP BY message, ifnull(pool, recipient) HAVING count(*) > 1
-- name: closed_twice
-- What has failed may be retried, and closed again.
SELECT format('%s has closed %s more than once.', it.sender, it.re), it.re
FROM message AS it CROSS JOIN message AS request ON request.id = it.re AND request.origin = ''
WHERE it.kind IN ('answer', 'approve', 'changes', 'fail') AND NOT it.late AND it.id NOT IN withheld
GROUP BY it.re, it.author, iif(it.kind = 'fail', it.offer, 0) HAVING count(*) > 1
-- name: asker_not_told
-- Nobody is told of what they called off themselves, and a row does not say who did. So those only need their notice.
SELECT format('The %s %s ended as %s, and nothing has told %s.', it.kind, it.id, outcome, it.sender), it.id
FROM offer AS it CROSS JOIN member ON key = it.sender AND NOT gone
WHERE request AND outcome IS NOT NULL AND origin = '' AND NOT replaced AND NOT EXISTS (
    SELECT 1 FROM message WHERE id = it.reply AND (
        it.outcome IN ('canceled', 'superseded')
        OR message.origin != ''  -- a worker's machine sends its reply to wherever the asker's name lives
        OR EXISTS (
            SELECT 1 FROM offer WHERE offer.message = number AND recipient = it.sender AND NOT replaced
            AND outcome IS NOT 'canceled'
        )
    )
)
AND (  -- One who has joined since then had left. The log says so, unless that part of it was pruned.
    SELECT max(number) FILTER (WHERE (id, member, event) = (it.id, it.recipient, it.outcome))
        > ifnull(max(number) FILTER (WHERE member = it.sender AND event IN ('join', 'reserve')), 0)
    FROM event
)

-- No row points at one that is gone

-- name: offer_without_message
SELECT format('%s is offered to %s, but the message is gone.', id, recipient), id FROM offer AS it
WHERE NOT EXISTS (SELECT 1 FROM message WHERE number = it.message AND id = it.id)
-- name: offer_without_member
SELECT format('%s is offered to %s, who was never a member.', id, recipient), id FROM offer
WHERE recipient IS NOT pool AND recipient NOT IN (SELECT key FROM member)
-- name: request_without_offer
SELECT format('The %s %s is offered to nobody.', kind, id), id FROM message AS it
WHERE origin = '' AND kind IN ('question', 'task', 'review', 'clarify')
AND NOT EXISTS (SELECT 1 FROM offer WHERE message = it.number AND NOT replaced)
-- name: dependency_without_message
SELECT format('%s is to come after %s, but one of them is gone.', message, needs), message FROM dependency
WHERE needs NOT IN (SELECT id FROM message) OR message NOT IN (SELECT id FROM message)
-- name: dependency_left_over
SELECT format('%s no longer waits, but is still listed as coming after %s.', message, needs), message
FROM dependency AS it WHERE NOT EXISTS (
    SELECT 1 FROM message CROSS JOIN offer ON offer.message = number WHERE message.id = it.message AND lane = 'after'
)
-- name: reply_is_gone
SELECT format('The %s %s was ended by %s, which is gone.', kind, id, reply), id FROM offer
WHERE origin = '' AND reply IS NOT NULL AND reply NOT IN (SELECT id FROM message)
-- name: spending_without_request
SELECT format('%s has spent on %s, which is gone.', member, task), task FROM spending
WHERE task != '' AND task NOT IN (SELECT id FROM message)
-- name: machine_is_gone
SELECT format('%s waits on a machine that was removed.', id), id FROM offer
WHERE lane != 'done' AND machine != '' AND machine NOT IN (SELECT id FROM machine)
UNION ALL SELECT format('%s is a member on a machine that was removed.', name), NULL FROM member
WHERE NOT gone AND machine != '' AND machine NOT IN (SELECT id FROM machine)
UNION ALL SELECT format('%s is claimed on a machine that was removed.', glob), NULL FROM claim
WHERE machine != '' AND machine NOT IN (SELECT id FROM machine)
UNION ALL SELECT 'There is a stream to a machine that was removed.', NULL FROM stream
WHERE machine NOT IN (SELECT id FROM machine)
-- name: record_without_stream
SELECT format('Record %d for the machine %s is in no stream.', number, machine), NULL FROM outbox AS it
WHERE NOT EXISTS (SELECT 1 FROM stream WHERE (machine, stream_kind) = (it.machine, it.stream_kind) AND written >= it.number)

-- Members

-- name: mail_for_one_who_left
SELECT format('The %s %s still waits for %s, who has left.', kind, id, name), id
FROM member CROSS JOIN offer ON recipient = key WHERE gone AND lane != 'done' AND offer.machine = ''
AND lane NOT IN ('braked', 'after', 'checking', 'in_review', 'landing') AND (request OR due IS NULL)
-- name: mail_left_behind
SELECT format('The %s %s waits here for %s, who is now on another machine.', kind, id, name), id
FROM member CROSS JOIN offer ON recipient = key
WHERE member.machine != '' AND offer.machine = '' AND lane NOT IN ('done', 'braked', 'after')
-- name: seat_without_member
SELECT format('%s has a seat here, but has left or moved.', name), NULL FROM member
WHERE seat IS NOT NULL AND (gone OR machine != '')
-- name: claim_without_holder
SELECT format('%s is claimed by %s, who is no member here.', glob, holder), task FROM claim
WHERE machine = '' AND holder NOT IN (SELECT key FROM member WHERE NOT gone AND machine = '')
-- name: claim_outlives_request
SELECT format('%s is still claimed for %s, which has ended.', glob, task), task FROM claim
WHERE machine = '' AND task IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM message CROSS JOIN offer ON offer.message = number
    WHERE message.id = claim.task AND recipient = holder AND lane != 'done'
)

-- The team's code

-- name: proposal_without_answer
SELECT format('The task %s is in the landing queue, but has no answer to send when it lands.', id), id FROM offer AS it
WHERE lane IN ('checking', 'in_review', 'landing') AND NOT EXISTS (
    SELECT 1 FROM change WHERE task = it.id AND worker = it.recipient AND proposed IS NOT NULL
    AND shown ->> '$.proposal' IN withheld
)
-- name: proposal_without_queue
SELECT format('The task %s waits for the landing queue, which nothing will start.', id), id FROM offer, settings
WHERE lane IN ('checking', 'landing') AND NOT settings.landing
-- name: proposal_without_review
SELECT format('The task %s is in review, but nobody has been asked.', id), id FROM offer AS it
WHERE lane = 'in_review' AND NOT EXISTS (
    SELECT 1 FROM change CROSS JOIN offer ON offer.id = change.review WHERE task = it.id AND outcome IS NULL
)

-- Counts

-- name: spending_is_wrong
SELECT format('What %s has spent is not the sum of its parts.', name), NULL FROM (
    SELECT name, key, tokens, cost FROM member UNION ALL SELECT 'the team', NULL, tokens, cost FROM settings
) AS it WHERE (
    SELECT abs(total(tokens) - it.tokens) + abs(total(cost) - it.cost) > 1e-6 * (1 + it.cost) FROM spending
    WHERE task = '' AND ifnull(member = it.key, true)
)
-- name: cap_is_not_kept
SELECT 'The team is stopped by a cap that it has not reached, or goes on past one that it has.', NULL FROM settings
WHERE capped != (ifnull(cost >= cost_cap, false) OR ifnull(tokens >= token_cap, false))
-- name: lane_size_is_wrong
SELECT format('The count of the mail of %s in the lane %s is off by %d.', recipient, lane, sum(count)), NULL FROM (
    SELECT recipient, lane, rank, count FROM lane_size WHERE count != 0
    UNION ALL SELECT recipient, lane, rank, -1 FROM offer WHERE lane != 'done'
) GROUP BY recipient, lane, rank HAVING sum(count) != 0
