BEGIN TRANSACTION;
CREATE TABLE clawguest_commands (
		number     INTEGER PRIMARY KEY,
		guest      TEXT NOT NULL,
		id         TEXT NOT NULL,
		runner     TEXT NOT NULL,
		action     TEXT NOT NULL,
		state      TEXT NOT NULL,
		message    TEXT NOT NULL,
		issued     INTEGER NOT NULL,
		deliver_by INTEGER NOT NULL,
		answer_by  INTEGER NOT NULL,
		UNIQUE (guest, id)
	);
INSERT INTO "clawguest_commands" VALUES(1,'c1','T7NHOIQIR64TPCLRBEJOHP2KF2','PXQJMZDD3S6S6BJ3ZCUH7GLYL4','restart','done','restarting the agent',1798187554040,1798187584040,1798187854040);
CREATE TABLE clawguest_guests (
		id        TEXT PRIMARY KEY,
		last_seen INTEGER NOT NULL,
		announced TEXT NOT NULL DEFAULT '{}'
	);
INSERT INTO "clawguest_guests" VALUES('c1',1798187556213,'{"incarnation":"a09ad9aa3d6635b834049603128e09c8","status":"stopped","terminal":true,"class":"killed","reason":"","subject":"agent"}');
CREATE TABLE clawguest_incarnations (
		guest      TEXT NOT NULL,
		name       TEXT NOT NULL,
		ordinal    INTEGER NOT NULL,
		first_seen INTEGER NOT NULL,
		seq        INTEGER NOT NULL,
		PRIMARY KEY (guest, name)
	);
INSERT INTO "clawguest_incarnations" VALUES('c1','129dc238732b1b725c37ce06ceebcb5e',1,1798187552974,2);
INSERT INTO "clawguest_incarnations" VALUES('c1','a09ad9aa3d6635b834049603128e09c8',2,1798187553001,9);
CREATE TABLE clawguest_reports (
		guest       TEXT NOT NULL,
		incarnation TEXT NOT NULL,
		seq         INTEGER NOT NULL,
		received    INTEGER NOT NULL,
		essential   INTEGER NOT NULL,
		body        TEXT NOT NULL,
		PRIMARY KEY (guest, incarnation, seq)
	);
INSERT INTO "clawguest_reports" VALUES('c1','129dc238732b1b725c37ce06ceebcb5e',1,1798187552974,0,'{"seq":1,"incarnation":"129dc238732b1b725c37ce06ceebcb5e","at":"2026-12-25T08:32:32.968061012Z","kind":"failure","failure":{"class":"workspace_incomplete","reason":"missing","subject":"repo acme/api","status":"workspace_incomplete","message":"workspace incomplete: repository acme/api is missing","remedy":"Clone it into api, or pass --clone.","retryable":false,"at":"2026-12-25T08:32:32.968061012Z","evidence":{}}}');
INSERT INTO "clawguest_reports" VALUES('c1','129dc238732b1b725c37ce06ceebcb5e',2,1798187552974,0,'{"seq":2,"incarnation":"129dc238732b1b725c37ce06ceebcb5e","at":"2026-12-25T08:32:32.968061012Z","kind":"checks","checks":[{"name":"repo acme/api","result":"fail","reason":"missing","message":"workspace incomplete: repository acme/api is missing","remedy":"Clone it into api, or pass --clone.","duration_ms":1},{"name":"memory","result":"pass","message":"no limit found","duration_ms":0},{"name":"cpu","result":"pass","message":"no limit found","duration_ms":0},{"name":"disk","result":"pass","message":"76 GiB free","duration_ms":0}],"capabilities":{"browser":{"state":"available","reason":"chromium is installed"},"elevated":{"state":"unavailable","reason":"elevated exec is a mode of OpenClaw, which is not the agent"},"file":{"state":"available","reason":"a file was written in the workspace"},"process":{"state":"available","reason":"a process was started on a terminal"},"sudo":{"state":"available","reason":"the agent runs as root"}}}');
INSERT INTO "clawguest_reports" VALUES('c1','a09ad9aa3d6635b834049603128e09c8',1,1798187553001,1,'{"seq":1,"incarnation":"a09ad9aa3d6635b834049603128e09c8","at":"2026-12-25T08:32:32.993763965Z","kind":"run_started","run":{"guest_version":"0.1.0-dev"}}');
INSERT INTO "clawguest_reports" VALUES('c1','a09ad9aa3d6635b834049603128e09c8',2,1798187553009,1,'{"seq":2,"incarnation":"a09ad9aa3d6635b834049603128e09c8","at":"2026-12-25T08:32:33.002152808Z","kind":"checks","checks":[{"name":"memory","result":"pass","message":"no limit found","duration_ms":0},{"name":"cpu","result":"pass","message":"no limit found","duration_ms":0},{"name":"disk","result":"pass","message":"76 GiB free","duration_ms":0}],"capabilities":{"browser":{"state":"available","reason":"chromium is installed"},"elevated":{"state":"unavailable","reason":"elevated exec is a mode of OpenClaw, which is not the agent"},"file":{"state":"available","reason":"a file was written in the workspace"},"process":{"state":"available","reason":"a process was started on a terminal"},"sudo":{"state":"available","reason":"the agent runs as root"}}}');
INSERT INTO "clawguest_reports" VALUES('c1','a09ad9aa3d6635b834049603128e09c8',3,1798187553009,0,'{"seq":3,"incarnation":"a09ad9aa3d6635b834049603128e09c8","at":"2026-12-25T08:32:33.005182663Z","kind":"process","process":{"name":"agent","state":"running","pid":30367,"restarts":0}}');
INSERT INTO "clawguest_reports" VALUES('c1','a09ad9aa3d6635b834049603128e09c8',4,1798187554045,0,'{"seq":4,"incarnation":"a09ad9aa3d6635b834049603128e09c8","at":"2026-12-25T08:32:34.0441601Z","kind":"command","command":{"id":"T7NHOIQIR64TPCLRBEJOHP2KF2","action":"restart","done":true,"message":"restarting the agent"}}');
INSERT INTO "clawguest_reports" VALUES('c1','a09ad9aa3d6635b834049603128e09c8',5,1798187554049,0,'{"seq":5,"incarnation":"a09ad9aa3d6635b834049603128e09c8","at":"2026-12-25T08:32:34.044788042Z","kind":"process","process":{"name":"agent","state":"restarting","pid":30367,"restarts":0}}');
INSERT INTO "clawguest_reports" VALUES('c1','a09ad9aa3d6635b834049603128e09c8',6,1798187554053,0,'{"seq":6,"incarnation":"a09ad9aa3d6635b834049603128e09c8","at":"2026-12-25T08:32:34.047719119Z","kind":"process","process":{"name":"agent","state":"restarting","pid":30367,"restarts":0}}');
INSERT INTO "clawguest_reports" VALUES('c1','a09ad9aa3d6635b834049603128e09c8',7,1798187554056,0,'{"seq":7,"incarnation":"a09ad9aa3d6635b834049603128e09c8","at":"2026-12-25T08:32:34.055011988Z","kind":"process","process":{"name":"agent","state":"running","pid":30420,"restarts":1}}');
INSERT INTO "clawguest_reports" VALUES('c1','a09ad9aa3d6635b834049603128e09c8',8,1798187556208,1,'{"seq":8,"incarnation":"a09ad9aa3d6635b834049603128e09c8","at":"2026-12-25T08:32:36.206521748Z","kind":"failure","process":{"name":"agent","state":"stopped","pid":30420,"restarts":1},"failure":{"class":"killed","reason":"","subject":"agent","status":"stopped","message":"agent was killed by SIGKILL after 2.2s, and not for lack of memory","remedy":"Find what sent the signal, then start the agent again.","retryable":true,"at":"2026-12-25T08:32:36.206521748Z","evidence":{"signal":"SIGKILL","oom_kills":0,"peak_bytes":2177089536,"uptime_ms":2152}}}');
INSERT INTO "clawguest_reports" VALUES('c1','a09ad9aa3d6635b834049603128e09c8',9,1798187556212,1,'{"seq":9,"incarnation":"a09ad9aa3d6635b834049603128e09c8","at":"2026-12-25T08:32:36.211947653Z","kind":"run_ended","run":{"exit_code":137}}');
CREATE TABLE clawguest_schema (version INTEGER PRIMARY KEY);
INSERT INTO "clawguest_schema" VALUES(1);
CREATE INDEX clawguest_reports_essential ON clawguest_reports (guest, incarnation, seq) WHERE essential = 1;
CREATE INDEX clawguest_reports_history ON clawguest_reports (received) WHERE essential = 0;
COMMIT;
