-- Stored by the release 1b7c69b, on a fake clock.
BEGIN TRANSACTION;
CREATE TABLE clawguest_adapter_schema (version INTEGER PRIMARY KEY);
INSERT INTO "clawguest_adapter_schema" VALUES(1);
CREATE TABLE clawguest_bulletins (number INTEGER PRIMARY KEY, replica TEXT NOT NULL, at INTEGER NOT NULL, body BLOB NOT NULL);
INSERT INTO "clawguest_bulletins" VALUES(1,'N72CBGPSHRDHELMCVFVVS4PSLD',946684810000,X'0DFF8D020102FF8E0001FF800000FF907F0301010862756C6C6574696E01FF8000010B01024944010C00010756657273696F6E0104000109436F6E6E656374656401020001054865617264010200010344756501040001074861734E657773010200010657616E746564010C0001045365656E010400010948656172746265617401FF820001074561726C69657201FF8C0001074578637573656401020000002DFF810301010948656172746265617401FF8200010201064D656D6F727901FF840001045475726E01FF8600000031FF83030101064D656D6F727901FF840001020109557365644279746573010400010A4C696D69744279746573010400000067FF85030101045475726E01FF86000107010957616974696E674F6E010C00010553696E636501FF8800010752756E6E696E670104000107417474656D70740104000105436C617373010C000106526561736F6E010C00010A48545450537461747573010400000010FF870501010454696D6501FF8800000020FF8B020101115B5D72656365697665722E73616D706C6501FF8C0001FF8A000027FF890301010673616D706C6501FF8A0001020102417401040001064D656D6F727901FF8400000055FF8E00030102633301F906BA02766FC006010105F906BA02766FC0000100000102633101F906BA02766FC00A010105F906BA0277A0ED000100000102633201F906BA02766FC008010105F906BA0277A0ED00010000');
CREATE TABLE clawguest_claws (id TEXT PRIMARY KEY, updated INTEGER NOT NULL, progress TEXT NOT NULL);
INSERT INTO "clawguest_claws" VALUES('c3',946684800000,'{"said":"stopping one","unsettled":true,"incarnation":"one","retired":true,"successor":"awaited"}');
INSERT INTO "clawguest_claws" VALUES('c2',946684800000,'{"said":"restarting","unsettled":true,"incarnation":"one","cause":"agent was killed at the sandbox''s 1 GiB memory limit (oom_killed)","recorded":"agent was killed at the sandbox''s 1 GiB memory limit (oom_killed)","interruption":"one turn_interrupted \"session 1\" 946684800000000000","owed":{"key":"one turn_interrupted \"session 1\" 946684800000000000","failed":"one turn_interrupted \"session 1\" 946684800000000000"}}');
INSERT INTO "clawguest_claws" VALUES('c1',946684807000,'{"said":"continuing one turn_interrupted \"session 1\" 946684800000000000","incarnation":"one","cause":"turn was cut short because the agent was killed for lack of memory (turn_interrupted)","recorded":"turn was cut short because the agent was killed for lack of memory (turn_interrupted)","interruption":"one turn_interrupted \"session 1\" 946684800000000000","owed":{"key":"one turn_interrupted \"session 1\" 946684800000000000","prompted":true,"failed":"one turn_interrupted \"session 1\" 946684800000000000"}}');
CREATE TABLE clawguest_counts (
		tier   INTEGER NOT NULL,
		status TEXT NOT NULL,
		class  TEXT NOT NULL,
		reason TEXT NOT NULL,
		guests INTEGER NOT NULL,
		PRIMARY KEY (tier, status, class, reason)
	);
INSERT INTO "clawguest_counts" VALUES(1,'stopped','oom_killed','',1);
INSERT INTO "clawguest_counts" VALUES(1,'degraded','turn_interrupted','oom_killed',1);
INSERT INTO "clawguest_counts" VALUES(1,'starting','oom_killed','',1);
CREATE TABLE clawguest_endings (
	claw        TEXT NOT NULL,
	incarnation TEXT NOT NULL,
	at          INTEGER NOT NULL,
	decider     TEXT NOT NULL,
	reason      TEXT NOT NULL,
	failure     TEXT NOT NULL,
	PRIMARY KEY (claw, incarnation)
);
INSERT INTO "clawguest_endings" VALUES('c3','one',946684800000,'adapter','agent unresponsive: agent was killed at the sandbox''s 1 GiB memory limit (oom_killed)','{"class":"oom_killed","reason":"","subject":"agent","status":"stopped","message":"agent was killed at the sandbox''s 1 GiB memory limit","remedy":"Use a larger sandbox.","retryable":true,"at":"2000-01-01T00:00:00Z","evidence":{"limit_bytes":1073741824}}');
CREATE TABLE clawguest_failures (
		guest        TEXT NOT NULL,
		incarnation  TEXT NOT NULL,
		seq          INTEGER NOT NULL, -- the report's, or below 0 for a loss
		at           INTEGER NOT NULL,
		class        TEXT NOT NULL,
		reason       TEXT NOT NULL,
		memory_limit INTEGER NOT NULL DEFAULT 0,
		memory       BLOB,
		PRIMARY KEY (guest, incarnation, seq)
	);
INSERT INTO "clawguest_failures" VALUES('c3','one',4,946684800000,'oom_killed','',0,X'');
INSERT INTO "clawguest_failures" VALUES('c1','one',4,946684800000,'oom_killed','',0,X'');
INSERT INTO "clawguest_failures" VALUES('c1','one',5,946684800000,'turn_interrupted','oom_killed',0,X'');
INSERT INTO "clawguest_failures" VALUES('c2','one',4,946684800000,'oom_killed','',0,X'');
INSERT INTO "clawguest_failures" VALUES('c2','one',5,946684800000,'turn_interrupted','oom_killed',0,X'');
CREATE TABLE clawguest_guests (
		id        TEXT PRIMARY KEY,
		last_seen INTEGER NOT NULL,
		announced TEXT NOT NULL DEFAULT '{}'
	, version   INTEGER NOT NULL DEFAULT 1, holder    TEXT    NOT NULL DEFAULT '', connected INTEGER NOT NULL DEFAULT 0, due       INTEGER NOT NULL DEFAULT 0, tier      INTEGER NOT NULL DEFAULT 0, status    TEXT    NOT NULL DEFAULT '', class     TEXT    NOT NULL DEFAULT '', reason    TEXT    NOT NULL DEFAULT '', since     INTEGER NOT NULL DEFAULT 0, words     TEXT    NOT NULL DEFAULT '', record    TEXT    NOT NULL DEFAULT '{}');
INSERT INTO "clawguest_guests" VALUES('c1',946684800000,'{"incarnation":"one","status":"degraded","terminal":false,"class":"turn_interrupted","reason":"oom_killed","subject":"session 1"}',946684800000005,'one',1,0,1,'degraded','turn_interrupted','oom_killed',946684800000,'c1 degraded turn interrupted oom killed session 1','{"sandboxes":[{"name":"one","first_seen":"2000-01-01T00:00:00Z","seq":6,"last_seen":"2000-01-01T00:00:00Z","has_held":true,"runner":"runner","run_start":"2000-01-01T00:00:00Z","untrimmed":6}],"held_since":"2000-01-01T00:00:00Z","connected":true,"runner":"runner","heard_at":"2000-01-01T00:00:00Z","queued":{"incarnation":"one","status":"degraded","terminal":false,"class":"turn_interrupted","reason":"oom_killed","subject":"session 1"},"listing":{"tier":1,"status":"degraded","class":"turn_interrupted","reason":"oom_killed","since":946684800000,"words":"c1 degraded turn interrupted oom killed session 1"}}');
INSERT INTO "clawguest_guests" VALUES('c2',946684800000,'{"incarnation":"one","status":"starting","terminal":false,"class":"oom_killed","reason":"","subject":"agent"}',946684800000004,'one',1,0,1,'starting','oom_killed','',946684800000,'c2 starting oom killed  memory turn interrupted oom killed session 1','{"sandboxes":[{"name":"one","first_seen":"2000-01-01T00:00:00Z","seq":5,"last_seen":"2000-01-01T00:00:00Z","has_held":true,"runner":"runner","run_start":"2000-01-01T00:00:00Z","untrimmed":5}],"held_since":"2000-01-01T00:00:00Z","connected":true,"runner":"runner","heard_at":"2000-01-01T00:00:00Z","queued":{"incarnation":"one","status":"starting","terminal":false,"class":"oom_killed","reason":"","subject":"agent"},"listing":{"tier":1,"status":"starting","class":"oom_killed","since":946684800000,"words":"c2 starting oom killed  memory turn interrupted oom killed session 1"}}');
INSERT INTO "clawguest_guests" VALUES('c3',946684800000,'{"incarnation":"one","status":"stopped","terminal":true,"class":"oom_killed","reason":"","subject":"agent"}',946684800000003,'one',1,0,1,'stopped','oom_killed','',946684800000,'c3 stopped died oom killed  memory','{"sandboxes":[{"name":"one","first_seen":"2000-01-01T00:00:00Z","seq":4,"last_seen":"2000-01-01T00:00:00Z","has_held":true,"runner":"runner","run_start":"2000-01-01T00:00:00Z","untrimmed":4}],"held_since":"2000-01-01T00:00:00Z","connected":true,"runner":"runner","heard_at":"2000-01-01T00:00:00Z","queued":{"incarnation":"one","status":"stopped","terminal":true,"class":"oom_killed","reason":"","subject":"agent"},"listing":{"tier":1,"status":"stopped","class":"oom_killed","since":946684800000,"words":"c3 stopped died oom killed  memory"}}');
CREATE TABLE clawguest_news (number INTEGER PRIMARY KEY AUTOINCREMENT, guest TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE clawguest_postmortems (
		guest       TEXT NOT NULL,
		incarnation TEXT NOT NULL,
		age_file    BLOB NOT NULL,
		PRIMARY KEY (guest, incarnation)
	);
CREATE TABLE clawguest_reports (
		guest       TEXT NOT NULL,
		incarnation TEXT NOT NULL,
		seq         INTEGER NOT NULL,
		received    INTEGER NOT NULL,
		essential   INTEGER NOT NULL,
		body        TEXT NOT NULL, class TEXT NOT NULL DEFAULT '',
		PRIMARY KEY (guest, incarnation, seq)
	);
INSERT INTO "clawguest_reports" VALUES('c1','one',1,946684800000,1,'{"seq":1,"incarnation":"one","at":"2000-01-01T00:00:00Z","kind":"run_started","run":{}}','');
INSERT INTO "clawguest_reports" VALUES('c1','one',2,946684800000,0,'{"seq":2,"incarnation":"one","at":"2000-01-01T00:00:00Z","kind":"process","process":{"name":"agent","state":"running","pid":1,"restarts":0}}','');
INSERT INTO "clawguest_reports" VALUES('c1','one',3,946684800000,1,'{"seq":3,"incarnation":"one","at":"2000-01-01T00:00:00Z","kind":"process","process":{"name":"claw-bridge","state":"running","pid":1002,"restarts":0}}','');
INSERT INTO "clawguest_reports" VALUES('c2','one',1,946684800000,1,'{"seq":1,"incarnation":"one","at":"2000-01-01T00:00:00Z","kind":"run_started","run":{}}','');
INSERT INTO "clawguest_reports" VALUES('c2','one',2,946684800000,0,'{"seq":2,"incarnation":"one","at":"2000-01-01T00:00:00Z","kind":"process","process":{"name":"agent","state":"running","pid":1,"restarts":0}}','');
INSERT INTO "clawguest_reports" VALUES('c2','one',3,946684800000,1,'{"seq":3,"incarnation":"one","at":"2000-01-01T00:00:00Z","kind":"process","process":{"name":"claw-bridge","state":"running","pid":1002,"restarts":0}}','');
INSERT INTO "clawguest_reports" VALUES('c3','one',1,946684800000,1,'{"seq":1,"incarnation":"one","at":"2000-01-01T00:00:00Z","kind":"run_started","run":{}}','');
INSERT INTO "clawguest_reports" VALUES('c3','one',2,946684800000,0,'{"seq":2,"incarnation":"one","at":"2000-01-01T00:00:00Z","kind":"process","process":{"name":"agent","state":"running","pid":1,"restarts":0}}','');
INSERT INTO "clawguest_reports" VALUES('c3','one',3,946684800000,1,'{"seq":3,"incarnation":"one","at":"2000-01-01T00:00:00Z","kind":"process","process":{"name":"claw-bridge","state":"running","pid":1002,"restarts":0}}','');
INSERT INTO "clawguest_reports" VALUES('c3','one',4,946684800000,1,'{"seq":4,"incarnation":"one","at":"2000-01-01T00:00:00Z","kind":"failure","process":{"name":"agent","state":"stopped","pid":1,"restarts":0},"failure":{"class":"oom_killed","reason":"","subject":"agent","status":"stopped","message":"agent was killed at the sandbox''s 1 GiB memory limit","remedy":"Use a larger sandbox.","retryable":true,"at":"0001-01-01T00:00:00Z","evidence":{"limit_bytes":1073741824}}}','oom_killed');
INSERT INTO "clawguest_reports" VALUES('c1','one',4,946684800000,0,'{"seq":4,"incarnation":"one","at":"2000-01-01T00:00:00Z","kind":"failure","process":{"name":"agent","state":"restarting","pid":1,"restarts":0},"failure":{"class":"oom_killed","reason":"","subject":"agent","status":"stopped","message":"agent was killed at the sandbox''s 1 GiB memory limit","remedy":"Use a larger sandbox.","retryable":true,"at":"0001-01-01T00:00:00Z","evidence":{"limit_bytes":1073741824}}}','oom_killed');
INSERT INTO "clawguest_reports" VALUES('c1','one',5,946684800000,1,'{"seq":5,"incarnation":"one","at":"2000-01-01T00:00:00Z","kind":"failure","failure":{"class":"turn_interrupted","reason":"oom_killed","subject":"session 1","status":"degraded","message":"turn was cut short because the agent was killed for lack of memory","remedy":"Retry the turn, which asks the agent to continue.","retryable":true,"at":"0001-01-01T00:00:00Z","evidence":{"count":3}}}','turn_interrupted');
INSERT INTO "clawguest_reports" VALUES('c1','one',6,946684800000,1,'{"seq":6,"incarnation":"one","at":"2000-01-01T00:00:00Z","kind":"process","process":{"name":"agent","state":"running","pid":2,"restarts":0}}','');
INSERT INTO "clawguest_reports" VALUES('c2','one',4,946684800000,1,'{"seq":4,"incarnation":"one","at":"2000-01-01T00:00:00Z","kind":"failure","process":{"name":"agent","state":"restarting","pid":1,"restarts":0},"failure":{"class":"oom_killed","reason":"","subject":"agent","status":"stopped","message":"agent was killed at the sandbox''s 1 GiB memory limit","remedy":"Use a larger sandbox.","retryable":true,"at":"0001-01-01T00:00:00Z","evidence":{"limit_bytes":1073741824}}}','oom_killed');
INSERT INTO "clawguest_reports" VALUES('c2','one',5,946684800000,1,'{"seq":5,"incarnation":"one","at":"2000-01-01T00:00:00Z","kind":"failure","failure":{"class":"turn_interrupted","reason":"oom_killed","subject":"session 1","status":"degraded","message":"turn was cut short because the agent was killed for lack of memory","remedy":"Retry the turn, which asks the agent to continue.","retryable":true,"at":"0001-01-01T00:00:00Z","evidence":{"count":3}}}','turn_interrupted');
CREATE TABLE clawguest_retries (
	id      TEXT PRIMARY KEY,
	guest   TEXT NOT NULL,
	failure TEXT NOT NULL,
	state   TEXT NOT NULL,
	message TEXT NOT NULL,
	issued  BIGINT NOT NULL
);
INSERT INTO "clawguest_retries" VALUES('NTLSRKDNVJFNXN47TMNPNEDAXW','c1','one turn_interrupted "session 1" 946684800000000000','done','the hub has queued the prompt',946684807000);
CREATE TABLE clawguest_schema (version INTEGER PRIMARY KEY);
INSERT INTO "clawguest_schema" VALUES(1);
INSERT INTO "clawguest_schema" VALUES(2);
INSERT INTO "clawguest_schema" VALUES(3);
CREATE INDEX clawguest_retries_by_guest ON clawguest_retries (guest, issued);
CREATE UNIQUE INDEX clawguest_retries_once ON clawguest_retries (guest, failure) WHERE state != 'failed';
CREATE INDEX clawguest_reports_essential ON clawguest_reports (guest, incarnation, seq) WHERE essential = 1;
CREATE INDEX clawguest_reports_history ON clawguest_reports (received) WHERE essential = 0;
CREATE INDEX clawguest_guests_listed ON clawguest_guests (tier, since DESC, id, status, class, reason, words);
CREATE INDEX clawguest_guests_by_presence ON clawguest_guests (connected, last_seen);
CREATE INDEX clawguest_guests_due ON clawguest_guests (due) WHERE due > 0;
CREATE INDEX clawguest_news_by_guest ON clawguest_news (guest, number);
CREATE INDEX clawguest_failures_by_time ON clawguest_failures (at, class, reason, guest);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('clawguest_news',10);
COMMIT;
