"""The bounds on what a team may hold, and the times of the guard's rules, each with its unit."""

BODY_BYTES = 1 << 20
SUBJECT_CHARS = 500
THREAD_CHARS = 200  # enough for two names of full length; also bounds an --id key
ABOUT_CHARS = 4_000
NAME_CHARS = 64
LABELS = 32
SHORT_ID_CHARS = 6  # the fewest of an id's end that stand for it; the store has an index of just so many
ATTACHMENTS = 16
ATTACHMENT_BYTES = 64 << 20  # for all the attachments of one message
CHUNK_BYTES = 128 << 10  # the most of a file that can be in front of a cancel on the wire
OPEN_REQUESTS = 10_000  # to one member or one label
MEMBERS = 1_000
DEPENDENCIES = 64  # requests that one may wait for
DEPENDENTS = 1_000  # requests that may wait for one
CLAIMS = 10_000  # of a team
CLAIMS_AT_ONCE = 1_000
GLOB_WILDCARDS = 20
GLOB_STEPS = 1_000_000  # of comparing globs for one claim or check, which then takes under a second
GLOB_CHARS = 1_000
GLOB_FORMS = 256  # what one glob's {a,b} and [ab] may multiply to
PERSONA_BYTES = 1 << 20
PLAN_BYTES = 1 << 20
PLAN_LINES = 20_000
PLAN_ITEMS = 1_000  # that are not ticked
PLAN_TASKS_BYTES = 8 << 20  # for the bodies of all a plan's tasks, which are written in one transaction
LISTED_FILES = 1_000  # of one change; the rest are only counted
LARGE_FILE_BYTES = 10 << 20  # a change that adds a larger file waits for the human
COPIED_PATHS = 1_000  # files and folders that are copied into each worktree
CHECK_LOG_BYTES = 1 << 20  # are kept of the start of a check's output, and as many of its end
PROPOSALS_AT_ONCE = 64  # in one batch
SPARE_BYTES = 4 << 20  # a file from another machine must leave this much of the disk free, for mail
SPENDING = 10**12  # dollars or tokens, in a cap or in what one member has spent on one machine
LAST_WORDS_CHARS = 1_000  # are kept of what a model said in place of an answer
GLIMPSE_CHARS = 200  # of each of a member's tool call, last words and what it asks for
BATCH = 500  # timers, or messages to prune or mark, in one transaction

HOPS = 4  # how deep a chain of sub-requests may go
ATTEMPTS = 3  # at one message, before it is a dead letter
REFUSALS = 3  # in a row, of a member's login or its model's name, before that is taken to need its human
RETURNS = 3  # of one task to its worker, before it fails
WAKES = 100  # of one teammate by one model, in runs that no human started; `team budget` changes it
WAKES_AT_ONCE = 5  # a send that wakes more members needs --yes

# How long each of these may last before the guard acts:
QUIET_SECONDS = 20 * 60  # a request that nobody works on
ABSENT_SECONDS = 24 * 3600  # a request that nobody is there to take
STALLED_SECONDS = 7 * 24 * 3600  # a request whose worker is there, but stays blocked or never ends its run
PERMISSION_SECONDS = 120  # for the human to allow what a headless agent's harness asks about
RETURN_SECONDS = 120  # a worker that is crashed, blocked or unreachable; then its asker is woken
MOVE_ON_SECONDS = 10 * 60  # a request from a pool whose worker's machine is unreachable
REVIEWER_SECONDS = 10 * 60  # a proposal that no reviewer is there for; then the human is asked
TROUBLE_SECONDS = 3600  # something that keeps all proposals from landing; then `team work` stops waiting
CHECK_SECONDS = 30 * 60  # one run of the check or of the setup, unless `team.yaml` gives another limit
CLAIM_SECONDS = 30 * 60  # a claim whose holder does nothing, or cannot be reached

BACKOFF_SECONDS = (15, 60, 5 * 60, 15 * 60)  # after a model call has failed once, twice, three times and more
GUEST_SECONDS = 10 * 60  # a guest holds no seat, and is offline once it has not been seen for this long
LOCK_SECONDS = 10  # the longest wait for the write lock
CRASH_CHECK_SECONDS = 4  # a death rings no bell, so whoever depends on a process checks this often
SILENCE_SECONDS = 10  # a machine that has not been heard for this long is unreachable
SLEPT_SECONDS = 30  # a link that has not ticked for this long was asleep or down
CATCH_UP_SECONDS = 15  # such a link gets this long to hear from the other machines before any timer fires
BACKLOG_SECONDS = 3  # a backlog is taken to be over when nothing more of it has come for this long
SPENDING_SECONDS = 30  # during a run, other machines are told of its spending no more often than this
ORDER_SECONDS = 15  # an order for another machine's member is void once it has waited this long for its next step
PRESENCE_SECONDS = 10  # how exact `last_seen` is; keeping it exact would cost every send a page

FRAME_CHARS = 16_000  # of one body, in a model's context
READ_CHARS = 4_000  # of a verdict that is quoted in another message, and of shared words
RIDE_CHARS = 1_000  # of all the notes that ride along with one model call
ROSTER_CHARS = 3_000  # of teammates' descriptions
DECISION_CHARS = 2_000  # of the decisions told to a newcomer
SEARCH_MATCHES = 500  # the newest matches, among which the best are chosen
