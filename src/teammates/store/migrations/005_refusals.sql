-- A provider's refusals, the caps of other machines' members, and the questions that a task has asked.

ALTER TABLE member ADD refusals INTEGER DEFAULT 0;
ALTER TABLE member ADD told_cost_cap REAL;
ALTER TABLE member ADD told_token_cap INTEGER;
CREATE INDEX message_question ON message (parent) WHERE kind = 'question' AND parent IS NOT NULL;
