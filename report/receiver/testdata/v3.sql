-- Stored by the release 1b7c69b, on a fake clock.
BEGIN TRANSACTION;
CREATE TABLE clawguest_bulletins (number INTEGER PRIMARY KEY, replica TEXT NOT NULL, at INTEGER NOT NULL, body BLOB NOT NULL);
INSERT INTO "clawguest_bulletins" VALUES(1,'KTLAETZADMNGECB2L6FZPUVEDE',946684830000,X'0DFF8D020102FF8E0001FF800000FF907F0301010862756C6C6574696E01FF8000010B01024944010C00010756657273696F6E0104000109436F6E6E656374656401020001054865617264010200010344756501040001074861734E657773010200010657616E746564010C0001045365656E010400010948656172746265617401FF820001074561726C69657201FF8C0001074578637573656401020000002DFF810301010948656172746265617401FF8200010201064D656D6F727901FF840001045475726E01FF8600000031FF83030101064D656D6F727901FF840001020109557365644279746573010400010A4C696D69744279746573010400000067FF85030101045475726E01FF86000107010957616974696E674F6E010C00010553696E636501FF8800010752756E6E696E670104000107417474656D70740104000105436C617373010C000106526561736F6E010C00010A48545450537461747573010400000010FF870501010454696D6501FF8800000020FF8B020101115B5D72656365697665722E73616D706C6501FF8C0001FF8A000027FF890301010673616D706C6501FF8A0001020102417401040001064D656D6F727901FF84000000FF99FF8E000201046C6F737401F906BA02766FC000010105F906BA02766FC0000100000102633101F906BA02766FC000010105F906BA02796AB0800101013201FE27100000010501FA01B8D59F58000102FE2710000001FA01B8D59F7F1001010A01FE2710000001FA01B8D59FA62001011401FE2710000001FA01B8D59FCD3001011E01FE2710000001FA01B8D59FF44001012801FE2710000000');
INSERT INTO "clawguest_bulletins" VALUES(2,'KTLAETZADMNGECB2L6FZPUVEDE',946684832000,X'0DFF8D020102FF8E0001FF800000FF907F0301010862756C6C6574696E01FF8000010B01024944010C00010756657273696F6E0104000109436F6E6E656374656401020001054865617264010200010344756501040001074861734E657773010200010657616E746564010C0001045365656E010400010948656172746265617401FF820001074561726C69657201FF8C0001074578637573656401020000002DFF810301010948656172746265617401FF8200010201064D656D6F727901FF840001045475726E01FF8600000031FF83030101064D656D6F727901FF840001020109557365644279746573010400010A4C696D69744279746573010400000067FF85030101045475726E01FF86000107010957616974696E674F6E010C00010553696E636501FF8800010752756E6E696E670104000107417474656D70740104000105436C617373010C000106526561736F6E010C00010A48545450537461747573010400000010FF870501010454696D6501FF8800000020FF8B020101115B5D72656365697665722E73616D706C6501FF8C0001FF8A000027FF890301010673616D706C6501FF8A0001020102417401040001064D656D6F727901FF8400000040FF8E000201087265706C6163656401F906BA027A034700010105F906BA027A0347000100000102633101F906BA027A405000010105F906BA027A405000010000');
CREATE TABLE clawguest_counts (
		tier   INTEGER NOT NULL,
		status TEXT NOT NULL,
		class  TEXT NOT NULL,
		reason TEXT NOT NULL,
		guests INTEGER NOT NULL,
		PRIMARY KEY (tier, status, class, reason)
	);
INSERT INTO "clawguest_counts" VALUES(4,'running','','',1);
INSERT INTO "clawguest_counts" VALUES(1,'offline','guest_lost','',1);
INSERT INTO "clawguest_counts" VALUES(2,'model_timeout','model_timeout','no_fallback',1);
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
INSERT INTO "clawguest_failures" VALUES('replaced','one',3,946684800000,'oom_killed','',0,X'');
INSERT INTO "clawguest_failures" VALUES('lost','one',-946684800000000,946684800000,'guest_lost','',0,X'');
INSERT INTO "clawguest_failures" VALUES('replaced','two',3,946684830000,'model_timeout','no_fallback',0,X'');
INSERT INTO "clawguest_failures" VALUES('c1','one',4,946684832000,'model_timeout','no_fallback',0,X'');
CREATE TABLE clawguest_guests (
		id        TEXT PRIMARY KEY,
		last_seen INTEGER NOT NULL,
		announced TEXT NOT NULL DEFAULT '{}'
	, version   INTEGER NOT NULL DEFAULT 1, holder    TEXT    NOT NULL DEFAULT '', connected INTEGER NOT NULL DEFAULT 0, due       INTEGER NOT NULL DEFAULT 0, tier      INTEGER NOT NULL DEFAULT 0, status    TEXT    NOT NULL DEFAULT '', class     TEXT    NOT NULL DEFAULT '', reason    TEXT    NOT NULL DEFAULT '', since     INTEGER NOT NULL DEFAULT 0, words     TEXT    NOT NULL DEFAULT '', record    TEXT    NOT NULL DEFAULT '{}');
INSERT INTO "clawguest_guests" VALUES('lost',946684800000,'{"incarnation":"one","status":"offline","terminal":false,"class":"guest_lost","reason":"","subject":""}',946684815000000,'one',0,946771200001,1,'offline','guest_lost','',946684800000,'lost offline guest lost  ','{"sandboxes":[{"name":"one","first_seen":"2000-01-01T00:00:00Z","seq":2,"last_seen":"2000-01-01T00:00:00Z","has_held":true,"runner":"runner","run_start":"2000-01-01T00:00:00Z","offline":[{"from":"2000-01-01T00:00:00Z"}],"untrimmed":2}],"held_since":"2000-01-01T00:00:00Z","runner":"runner","heard_at":"2000-01-01T00:00:00Z","queued":{"incarnation":"one","status":"offline","terminal":false,"class":"guest_lost","reason":"","subject":""},"listing":{"tier":1,"status":"offline","class":"guest_lost","since":946684800000,"words":"lost offline guest lost  ","due":946771200001}}');
INSERT INTO "clawguest_guests" VALUES('replaced',946684830000,'{"incarnation":"two","status":"model_timeout","terminal":false,"class":"model_timeout","reason":"no_fallback","subject":"session 1"}',946684830000001,'two',1,0,2,'model_timeout','model_timeout','no_fallback',946684830000,'replaced model timeout model timeout no fallback session 1','{"sandboxes":[{"name":"one","first_seen":"2000-01-01T00:00:00Z","seq":4,"last_seen":"2000-01-01T00:00:00Z","has_held":true,"runner":"runner","run_start":"2000-01-01T00:00:00Z","sealed_seq":3,"sealed_at":"2000-01-01T00:00:00Z","untrimmed":4},{"name":"two","first_seen":"2000-01-01T00:00:30Z","seq":3,"last_seen":"2000-01-01T00:00:30Z","has_held":true,"runner":"run 2","run_start":"2000-01-01T00:00:30Z","untrimmed":3}],"held_since":"2000-01-01T00:00:30Z","connected":true,"runner":"run 2","heard_at":"2000-01-01T00:00:30Z","queued":{"incarnation":"two","status":"model_timeout","terminal":false,"class":"model_timeout","reason":"no_fallback","subject":"session 1"},"acknowledged":["6bc611098fa9"],"listing":{"tier":2,"status":"model_timeout","class":"model_timeout","reason":"no_fallback","since":946684830000,"words":"replaced model timeout model timeout no fallback session 1"}}');
INSERT INTO "clawguest_guests" VALUES('c1',946684830000,'{"incarnation":"one","status":"running","terminal":false,"class":"","reason":"","subject":""}',946684832000000,'one',1,946685130001,4,'running','','',0,'c1 running','{"sandboxes":[{"name":"one","first_seen":"2000-01-01T00:00:00Z","seq":5,"last_seen":"2000-01-01T00:00:32Z","has_held":true,"runner":"runner","run_start":"2000-01-01T00:00:00Z","untrimmed":5}],"held_since":"2000-01-01T00:00:00Z","connected":true,"runner":"runner","heard_at":"2000-01-01T00:00:32Z","queued":{"incarnation":"one","status":"running","terminal":false,"class":"","reason":"","subject":""},"commands":[{"id":"k","action":"restart","state":"delivered","message":"begun","issued_at":"2000-01-01T00:00:30Z","accepted":true,"run":"runner","deliver_by":"2000-01-01T00:01:00Z","answer_by":"2000-01-01T00:05:30Z","incarnation":"one"}],"listing":{"tier":4,"status":"running","words":"c1 running","due":946685130001}}');
CREATE TABLE clawguest_news (number INTEGER PRIMARY KEY AUTOINCREMENT, guest TEXT NOT NULL, body TEXT NOT NULL);
INSERT INTO "clawguest_news" VALUES(7,'c1','{"id":"c1","incarnation":"one","status":"model_timeout","terminal":false,"last_seen":"2000-01-01T00:00:32Z","failure":{"class":"model_timeout","reason":"no_fallback","subject":"session 1","status":"model_timeout","message":"model timeout: no fallback configured","remedy":"Retry the turn. For OpenClaw, add a model with --fallback, or raise --model-timeout.","retryable":true,"at":"2000-01-01T00:00:32Z","evidence":{}},"conditions":[{"class":"model_timeout","reason":"no_fallback","subject":"session 1","status":"model_timeout","message":"model timeout: no fallback configured","remedy":"Retry the turn. For OpenClaw, add a model with --fallback, or raise --model-timeout.","retryable":true,"at":"2000-01-01T00:00:32Z","evidence":{}}],"last_failure":{"class":"model_timeout","reason":"no_fallback","subject":"session 1","status":"model_timeout","message":"model timeout: no fallback configured","remedy":"Retry the turn. For OpenClaw, add a model with --fallback, or raise --model-timeout.","retryable":true,"at":"2000-01-01T00:00:32Z","evidence":{}},"warnings":[],"processes":[{"name":"agent","state":"running","pid":0,"restarts":0}],"capabilities":{"browser":{"state":"unknown","reason":"not probed yet"},"elevated":{"state":"unknown","reason":"not probed yet"},"file":{"state":"unknown","reason":"not probed yet"},"process":{"state":"unknown","reason":"not probed yet"}},"checks":[],"turn":null,"run":{}}');
INSERT INTO "clawguest_news" VALUES(8,'c1','{"id":"c1","incarnation":"one","status":"running","terminal":false,"last_seen":"2000-01-01T00:00:32Z","failure":null,"conditions":[],"last_failure":{"class":"model_timeout","reason":"no_fallback","subject":"session 1","status":"model_timeout","message":"model timeout: no fallback configured","remedy":"Retry the turn. For OpenClaw, add a model with --fallback, or raise --model-timeout.","retryable":true,"at":"2000-01-01T00:00:32Z","evidence":{}},"warnings":[],"processes":[{"name":"agent","state":"running","pid":0,"restarts":0}],"capabilities":{"browser":{"state":"unknown","reason":"not probed yet"},"elevated":{"state":"unknown","reason":"not probed yet"},"file":{"state":"unknown","reason":"not probed yet"},"process":{"state":"unknown","reason":"not probed yet"}},"checks":[],"turn":null,"run":{}}');
CREATE TABLE clawguest_postmortems (
		guest       TEXT NOT NULL,
		incarnation TEXT NOT NULL,
		age_file    BLOB NOT NULL,
		PRIMARY KEY (guest, incarnation)
	);
INSERT INTO "clawguest_postmortems" VALUES('replaced','one',X'7365616C656400');
CREATE TABLE clawguest_reports (
		guest       TEXT NOT NULL,
		incarnation TEXT NOT NULL,
		seq         INTEGER NOT NULL,
		received    INTEGER NOT NULL,
		essential   INTEGER NOT NULL,
		body        TEXT NOT NULL, class TEXT NOT NULL DEFAULT '',
		PRIMARY KEY (guest, incarnation, seq)
	);
INSERT INTO "clawguest_reports" VALUES('lost','one',1,946684800000,1,'{"seq":1,"incarnation":"one","at":"0001-01-01T00:00:00Z","kind":"run_started","run":{}}','');
INSERT INTO "clawguest_reports" VALUES('lost','one',2,946684800000,1,'{"seq":2,"incarnation":"one","at":"0001-01-01T00:00:00Z","kind":"process","process":{"name":"agent","state":"running","pid":0,"restarts":0}}','');
INSERT INTO "clawguest_reports" VALUES('replaced','one',1,946684800000,1,'{"seq":1,"incarnation":"one","at":"0001-01-01T00:00:00Z","kind":"run_started","run":{}}','');
INSERT INTO "clawguest_reports" VALUES('replaced','one',2,946684800000,0,'{"seq":2,"incarnation":"one","at":"0001-01-01T00:00:00Z","kind":"process","process":{"name":"agent","state":"running","pid":0,"restarts":0}}','');
INSERT INTO "clawguest_reports" VALUES('replaced','one',3,946684800000,1,'{"seq":3,"incarnation":"one","at":"0001-01-01T00:00:00Z","kind":"failure","process":{"name":"agent","state":"stopped","pid":0,"restarts":0},"failure":{"class":"oom_killed","reason":"","subject":"agent","status":"stopped","message":"agent was killed at the sandbox''s 0 B memory limit","remedy":"Use a larger sandbox.","retryable":true,"at":"2000-01-01T00:00:00Z","evidence":{}}}','oom_killed');
INSERT INTO "clawguest_reports" VALUES('replaced','one',4,946684800000,1,'{"seq":4,"incarnation":"one","at":"0001-01-01T00:00:00Z","kind":"run_ended","run":{}}','');
INSERT INTO "clawguest_reports" VALUES('c1','one',1,946684800000,1,'{"seq":1,"incarnation":"one","at":"0001-01-01T00:00:00Z","kind":"run_started","run":{}}','');
INSERT INTO "clawguest_reports" VALUES('c1','one',2,946684800000,1,'{"seq":2,"incarnation":"one","at":"0001-01-01T00:00:00Z","kind":"process","process":{"name":"agent","state":"running","pid":0,"restarts":0}}','');
INSERT INTO "clawguest_reports" VALUES('replaced','two',1,946684830000,1,'{"seq":1,"incarnation":"two","at":"0001-01-01T00:00:00Z","kind":"run_started","run":{}}','');
INSERT INTO "clawguest_reports" VALUES('replaced','two',2,946684830000,1,'{"seq":2,"incarnation":"two","at":"0001-01-01T00:00:00Z","kind":"process","process":{"name":"agent","state":"running","pid":0,"restarts":0}}','');
INSERT INTO "clawguest_reports" VALUES('replaced','two',3,946684830000,1,'{"seq":3,"incarnation":"two","at":"2000-01-01T00:00:30Z","kind":"failure","failure":{"class":"model_timeout","reason":"no_fallback","subject":"session 1","status":"model_timeout","message":"model timeout: no fallback configured","remedy":"Retry the turn. For OpenClaw, add a model with --fallback, or raise --model-timeout.","retryable":true,"at":"0001-01-01T00:00:00Z","evidence":{}}}','model_timeout');
INSERT INTO "clawguest_reports" VALUES('c1','one',3,946684832000,0,'{"seq":3,"incarnation":"one","at":"0001-01-01T00:00:00Z","kind":"command","command":{"id":"k","action":"","done":true,"message":"begun"}}','');
INSERT INTO "clawguest_reports" VALUES('c1','one',4,946684832000,1,'{"seq":4,"incarnation":"one","at":"2000-01-01T00:00:32Z","kind":"failure","failure":{"class":"model_timeout","reason":"no_fallback","subject":"session 1","status":"model_timeout","message":"model timeout: no fallback configured","remedy":"Retry the turn. For OpenClaw, add a model with --fallback, or raise --model-timeout.","retryable":true,"at":"0001-01-01T00:00:00Z","evidence":{}}}','model_timeout');
INSERT INTO "clawguest_reports" VALUES('c1','one',5,946684832000,1,'{"seq":5,"incarnation":"one","at":"0001-01-01T00:00:00Z","kind":"recovered","recovery":{"class":"model_timeout","subject":"session 1"}}','');
CREATE TABLE clawguest_schema (version INTEGER PRIMARY KEY);
INSERT INTO "clawguest_schema" VALUES(1);
INSERT INTO "clawguest_schema" VALUES(2);
INSERT INTO "clawguest_schema" VALUES(3);
CREATE INDEX clawguest_reports_essential ON clawguest_reports (guest, incarnation, seq) WHERE essential = 1;
CREATE INDEX clawguest_reports_history ON clawguest_reports (received) WHERE essential = 0;
CREATE INDEX clawguest_guests_listed ON clawguest_guests (tier, since DESC, id, status, class, reason, words);
CREATE INDEX clawguest_guests_by_presence ON clawguest_guests (connected, last_seen);
CREATE INDEX clawguest_guests_due ON clawguest_guests (due) WHERE due > 0;
CREATE INDEX clawguest_news_by_guest ON clawguest_news (guest, number);
CREATE INDEX clawguest_failures_by_time ON clawguest_failures (at, class, reason, guest);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('clawguest_news',8);
COMMIT;
