-- A dump of a SQLite database of schema 0002, with one row of each kind. Never regenerate it.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
CREATE TABLE audit (
	id TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	actor TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	action TEXT NOT NULL, 
	cluster TEXT, 
	detail TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES('a',1.0,'U1','C1','question','supply','why is redis pending?');
CREATE TABLE deliveries (
	id TEXT NOT NULL, 
	cluster TEXT, 
	created_at DOUBLE NOT NULL, 
	due_at DOUBLE, 
	replica TEXT, 
	data TEXT NOT NULL, 
	woken BOOLEAN, 
	escalation TEXT NOT NULL, 
	way TEXT NOT NULL, 
	route TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	subject TEXT NOT NULL, 
	outcome TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "deliveries" VALUES('e:ping:0',NULL,2.0,2.0,NULL,'{"id":"e:ping:0","escalation":"e","subject":"e:ping:0","way":"thread","says":"ping","link":{"channel":"C1","thread":"1.1","asker":"U1"},"owner":"U2"}',NULL,'e','thread','C1:1.1',0,'e:ping:0',NULL);
CREATE TABLE escalation_threads (
	channel TEXT NOT NULL, 
	thread TEXT NOT NULL, 
	escalation TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, asker TEXT, 
	PRIMARY KEY (channel, thread, escalation)
);
INSERT INTO "escalation_threads" VALUES('C1','1.1','e',1.0,'U1');
CREATE TABLE escalations (
	id TEXT NOT NULL, 
	cluster TEXT, 
	created_at DOUBLE NOT NULL, 
	due_at DOUBLE, 
	replica TEXT, 
	data TEXT NOT NULL, 
	incident TEXT NOT NULL, 
	open_incident TEXT, 
	state TEXT NOT NULL, 
	actor TEXT, 
	pool TEXT, woken BOOLEAN, snoozed_until DOUBLE, handovers INTEGER, handed_to TEXT, 
	PRIMARY KEY (id), 
	UNIQUE (open_incident)
);
INSERT INTO "escalations" VALUES('e','supply',1.0,602.0,NULL,'{"question":{"question":"pending","release":"redis","cluster":"supply","namespace":null,"pod":null,"claim":null,"symptom":null,"typed_release":null,"typed_cluster":null,"release_candidates":[],"cluster_candidates":[],"readings":[],"cluster_only":false,"pool":null},"channel":"C1","thread":"1.1","asker":"U1","owners":["U2"],"state":"pending","what":"redis is Pending","why":"","evidence":[],"ask":"","pools":[],"step":1,"step_at":602,"paged":false,"announced":"","troubled":[["cache","StatefulSet/redis"]],"severity":"error","opened_by":"C1:1.1"}','supply/redis','supply/redis','paging',NULL,NULL,NULL,700.0,1,'U3');
CREATE TABLE posts (
	marker TEXT NOT NULL, 
	tried_at DOUBLE NOT NULL, 
	ts TEXT, 
	PRIMARY KEY (marker)
);
INSERT INTO "posts" VALUES('m',1.0,NULL);
CREATE TABLE cluster_changes (
	id TEXT NOT NULL, 
	cluster TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	data TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE INDEX ix_cluster_changes_cluster ON cluster_changes (cluster);
INSERT INTO "cluster_changes" VALUES('supply/start','supply',1.0,'');
INSERT INTO "cluster_changes" VALUES('c','supply',2.0,'{"at":2.0,"what":"cordoned","kind":"Node","name":"n","node":{"name":"n","labels":{"pool":"web"},"allocatable":{"cpu":4000}}}');
CREATE TABLE probe (
	id TEXT NOT NULL, 
	filler TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE questions (
	id TEXT NOT NULL, 
	cluster TEXT, 
	created_at DOUBLE NOT NULL, 
	due_at DOUBLE, 
	replica TEXT, 
	data TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	thread TEXT NOT NULL, woken BOOLEAN, 
	PRIMARY KEY (id)
);
INSERT INTO "questions" VALUES('C1:1.1',NULL,1.0,11.0,'old','{"id":"C1:1.1","kind":"message","channel":"C1","user":"U1","thread":"1.1","text":"why is redis pending?"}','C1','1.1',NULL);
CREATE TABLE recoveries (
	id TEXT NOT NULL, 
	cluster TEXT, 
	created_at DOUBLE NOT NULL, 
	due_at DOUBLE, 
	replica TEXT, 
	data TEXT NOT NULL, 
	woken BOOLEAN, 
	scope TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "recoveries" VALUES('e','supply',2.0,902.0,NULL,'{"troubled":[["cache","StatefulSet/redis"]],"scope":{"workloads":[["cache","StatefulSet/redis"]],"release":"redis"},"ready_since":null,"seen_at":2.0,"severity":"error"}',NULL,'{"workloads":[["cache","StatefulSet/redis"]],"release":"redis"}');
CREATE TABLE threads (
	channel TEXT NOT NULL, 
	thread TEXT NOT NULL, 
	updated_at DOUBLE NOT NULL, 
	data TEXT NOT NULL, 
	PRIMARY KEY (channel, thread)
);
INSERT INTO "threads" VALUES('C1','1.1',1.0,'{"question":{"question":"pending","release":"redis","cluster":"supply","namespace":null,"pod":null,"claim":null,"symptom":null,"typed_release":null,"typed_cluster":null,"release_candidates":[],"cluster_candidates":[],"readings":[],"cluster_only":false,"pool":null},"summary":{"state":"pending","causes":["taint"],"ready":{"cache/StatefulSet/redis":[1,3]},"commit":"abc","troubled":[["cache","StatefulSet/redis"]]},"first_report":{"ts":"1.2","text":"redis is Pending","blocks":[{"type":"section","text":{"type":"mrkdwn","text":"redis is Pending"}}]}}');
CREATE TABLE watches (
	id TEXT NOT NULL, 
	cluster TEXT, 
	created_at DOUBLE NOT NULL, 
	due_at DOUBLE, 
	replica TEXT, 
	data TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	thread TEXT NOT NULL, woken BOOLEAN, scope TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "watches" VALUES('C1:1.1:supply:redis','supply',1.0,902.0,NULL,'{"key":"k","channel":"C1","thread":"1.1","user":"U1","question":{"question":"pending","release":"redis","cluster":"supply","namespace":null,"pod":null,"claim":null,"symptom":null,"typed_release":null,"typed_cluster":null,"release_candidates":[],"cluster_candidates":[],"readings":[],"cluster_only":false,"pool":null},"expires_at":9000,"seen":[["taint"]],"first_report":{"ts":"1.2","text":"redis is Pending","blocks":[{"type":"section","text":{"type":"mrkdwn","text":"redis is Pending"}}]},"progress":{"troubled":[["cache","StatefulSet/redis"]],"scope":{"workloads":[["cache","StatefulSet/redis"]],"release":"redis"},"ready_since":null,"seen_at":2.0,"severity":"error"}}','C1','1.1',NULL,'{"workloads":[["cache","StatefulSet/redis"]],"release":"redis"}');
CREATE TABLE moments (
	id TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	channel TEXT NOT NULL, 
	thread TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	cluster TEXT, 
	subject TEXT, 
	cause TEXT, 
	data TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "moments" VALUES('1.2:trouble:C1:1.1',1.0,'C1','1.1','trouble','supply','redis','taint','{"at":1.0,"channel":"C1","thread":"1.1","kind":"trouble","cluster":"supply","subject":"redis","cause":"taint","text":"redis is Pending"}');
CREATE TABLE alert_causes (
	channel TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	thread TEXT NOT NULL, 
	seen_at DOUBLE NOT NULL, 
	PRIMARY KEY (channel, cause)
);
INSERT INTO "alert_causes" VALUES('C1','c','1.1',1.0);
CREATE TABLE alerts (
	channel TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	thread TEXT NOT NULL, 
	firing BOOLEAN NOT NULL, 
	PRIMARY KEY (channel, cause, subject)
);
INSERT INTO "alerts" VALUES('C1','c','s','1.1',TRUE);
CREATE INDEX ix_moments_thread ON moments (channel, thread);
CREATE INDEX ix_moments_cluster ON moments (cluster, at);
CREATE INDEX ix_questions_due_at ON questions (due_at);
CREATE INDEX ix_questions_thread ON questions (channel, thread);
CREATE INDEX ix_watches_due_at ON watches (due_at);
CREATE INDEX ix_escalations_due_at ON escalations (due_at);
CREATE INDEX ix_escalations_incident ON escalations (incident);
CREATE INDEX ix_audit_actor ON audit (actor, at);
CREATE INDEX ix_recoveries_due_at ON recoveries (due_at);
CREATE INDEX ix_deliveries_escalation ON deliveries (escalation);
CREATE INDEX ix_deliveries_due_at ON deliveries (due_at);
COMMIT;
