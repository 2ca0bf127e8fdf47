BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE chunk_parts (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_chunk_parts PRIMARY KEY (id), 
	CONSTRAINT fk_chunk_parts_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "chunk_parts" VALUES(1,3,X'28B52FFD60E400950500920B231E604BDA061D91562D7E5BFB3202ADC6E1707882C3C2652A7F37D2606A60110922F92904C7EB324A754B4610C2390795045D55708E31C600248824976ABC91CC48717BA7546AD3F1B980F40B033C27522AA4DBC13382A074BB3378D64C6CDFCC1D0EDFBCE9760783E703DDA3915AC6ED575436B00AF4DADB03AEE81ECDB9068EEFA5D0E3F6BB6338DE38BE080E0059C24A64A4031C8329741666E038A0B9390635C031300BA00F285B3706C62B369F');
CREATE TABLE chunks (
	run_id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	CONSTRAINT pk_chunks PRIMARY KEY (run_id, "key"), 
	CONSTRAINT fk_chunks_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
CREATE TABLE comparisons (
	id TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	json TEXT NOT NULL, 
	item_index BLOB, 
	CONSTRAINT pk_comparisons PRIMARY KEY (id), 
	CONSTRAINT uq_comparisons_key UNIQUE ("key")
);
INSERT INTO "comparisons" VALUES('cc76e74814fa8136','1:1,2',1.79818286863844490047e+09,'{"kind":"eval","runs":[{"id":1,"name":"a","project":"default","dataset":"faq","variant":null,"kind":"eval","format":"runcompare","status":"completed","branch":null,"commit":null,"link":null,"pull_request":null,"config":{},"totals":{"items":3,"errors":0,"items_passed":3,"checks_passed":3,"checks_total":3,"pass_rate":1.0,"total_cost":0.033,"avg_duration_s":1.0999999999999999,"total_tokens":300,"total_calls":6,"distinct_items":3,"checks_score_only":0,"checks_unscored":0,"items_judged":3,"cached":0,"missing":{}},"warnings":[],"created_at":1798182867.7754176,"finished_at":1798182867.7754078},{"id":2,"name":"b","project":"default","dataset":"faq","variant":null,"kind":"eval","format":"runcompare","status":"completed","branch":null,"commit":null,"link":null,"pull_request":null,"config":{},"totals":{"items":3,"errors":0,"items_passed":2,"checks_passed":2,"checks_total":3,"pass_rate":0.6666666666666666,"total_cost":0.033,"avg_duration_s":1.0999999999999999,"total_tokens":300,"total_calls":6,"distinct_items":3,"checks_score_only":0,"checks_unscored":0,"items_judged":3,"cached":0,"missing":{}},"warnings":[],"created_at":1798182867.8110528,"finished_at":1798182867.8110425}],"labels":["a","b"],"verdict":"SomeDiscrepancies","confidence":"Low","candidates":[{"run":1,"matched":3,"only_in_baseline":0,"only_in_candidate":0,"matched_by_input":0,"inputs_changed":0,"regressed":1,"improved":0,"got_worse":1,"regressed_by_error":0,"regressed_flaky":0,"new_errors":0,"shared_checks":3,"checks_in_one_run":0,"not_in_pass_rate":0,"worst_items":["q001"],"check_moves":[{"name":"correct","lost":1,"gained":0}],"config_changes":[],"metrics":{"pass_rate":{"baseline":1.0,"candidate":0.6666666666666666,"change":-0.33333333333333337,"low":-0.8559294077244457,"high":0.4559294077244456,"state":"suspected","direction":"worse","items":3,"out_of":3,"past_margin":false,"within_two_margins":false},"error_rate":{"baseline":0.0,"candidate":0.0,"change":0.0,"low":-0.5543615297398711,"high":0.5543615297398711,"state":"unresolved","direction":"none","items":3,"out_of":3,"past_margin":false,"within_two_margins":false},"cost":{"baseline":0.011000000000000001,"candidate":0.011000000000000001,"change":0.0,"low":-0.11458374231989973,"high":0.12941228639749994,"state":"equivalent","direction":"none","items":3,"out_of":0,"past_margin":false,"within_two_margins":true},"duration":{"baseline":1.0999999999999999,"candidate":1.0999999999999999,"change":0.0,"low":-0.34684505045755154,"high":0.5310302719140768,"state":"unresolved","direction":"none","items":3,"out_of":0,"past_margin":false,"within_two_margins":true}}}],"warnings":[{"code":"few_items","text":"Only 3 items matched; under 20, confidence is Low."}],"item_counts":{"worse":1,"regressed":1,"improved":0,"failed":1,"errored":0,"flaky":0,"unmatched":0,"all":3}}',X'28B52FFD208775030022C6162190398D01FFB78C8D0610A82041FFA81141647C53C77C7EDAF79BE121B0BFED2D538D754B32120E1E5B340AF9D90FF8937FFDEAC77FC20B380C4A8BA075349D9DF0C328786A3D0A8916418BD05CA46719A99A13328DB2EA1491270600BB80AA0200024026D054862F734F');
CREATE TABLE contents (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	touched_at DOUBLE NOT NULL, 
	columns BLOB NOT NULL
);
INSERT INTO "contents" VALUES(1,1.79818286777028870588e+09,X'28B52FFD607B01E50B00241283A776657273696F6E01A6617272617973DE0011A46974656D93A33C69389103C4180001000200AA696E7075745F6861736893A33C756E23BB5642E41CAE50CEBA9B879F79B15154B190D0D0601BAB6F7574DC8574F497F20D62D9C9C41ABD2CC1BB93C1346D50DDEE5BA76F7574636F6D6593A37C69319103C403010101A56572726F7293A37C62000000A6636163686564A8756E746573746475726174696F6E93A33C66F03F9A99F13F33F33FA4636F73747B14AE47E17A843FBA490C022B87863FFA7E6ABC7493883FA6746F6B656E73005940A563616C6C00A9636865636B5F726F776E610000AC7061737369010101AB73636F7265F87FA774616700C400A800C400A57383A369647393A4713030303132AB7391A7636F7272656374A973902720B002A13AF505889FB51863A0D1804D8237102CF1D8A6BD01060C225D230CE1AE848DE223333379DEC0238B4E874097431B965D35448F701EBAE0A5E21265C20D6C0995464275C6C4C8CA1602339D57D44773B465800C');
INSERT INTO "contents" VALUES(2,1.79818286780727434152e+09,X'28B52FFD607B01E50B00241283A776657273696F6E01A6617272617973DE0011A46974656D93A33C69389103C4180001000200AA696E7075745F6861736893A33C756E23BB5642E41CAE50CEBA9B879F79B15154B190D0D0601BAB6F7574DC8574F497F20D6216E1215E436A658793C1346D50DDEE5BA76F7574636F6D6593A37C69319103C403010001A56572726F7293A37C62000000A6636163686564A8756E746573746475726174696F6E93A33C66F03F9A99F13F33F33FA4636F73747B14AE47E17A843FBA490C022B87863FFA7E6ABC7493883FA6746F6B656E73005940A563616C6C00A9636865636B5F726F776E610000AC7061737369010001AB73636F7265F87FA774616700C400A800C400A57383A369647393A4713030303132AB7391A7636F7272656374A973902720B002A13AF505889FB51863A0D1804D8237102CF1D8A6BD01060C225D230CE1AE848DE223333379DEC0238B4E874097431B965D35448F701EBAE0A5E21265C20D6C0995464275C6C4C8CA1602339D57D44773B465800C');
CREATE TABLE item_texts (
	content_id INTEGER NOT NULL, 
	"row" INTEGER NOT NULL, 
	json TEXT NOT NULL, 
	CONSTRAINT pk_item_texts PRIMARY KEY (content_id, "row"), 
	CONSTRAINT fk_item_texts_content_id FOREIGN KEY(content_id) REFERENCES contents (id) ON DELETE CASCADE
);
INSERT INTO "item_texts" VALUES(1,0,'{"id":"q000","input":"Question 0?","output":"Answer 0","duration_s":1.0,"cost":0.01,"tokens":100,"calls":2,"checks":[{"name":"correct","passed":true}]}');
INSERT INTO "item_texts" VALUES(1,1,'{"id":"q001","input":"Question 1?","output":"Answer 1","duration_s":1.1,"cost":0.011,"tokens":100,"calls":2,"checks":[{"name":"correct","passed":true}]}');
INSERT INTO "item_texts" VALUES(1,2,'{"id":"q002","input":"Question 2?","output":"Answer 2","duration_s":1.2,"cost":0.012,"tokens":100,"calls":2,"checks":[{"name":"correct","passed":true}]}');
INSERT INTO "item_texts" VALUES(2,0,'{"id":"q000","input":"Question 0?","output":"Answer 0","duration_s":1.0,"cost":0.01,"tokens":100,"calls":2,"checks":[{"name":"correct","passed":true}]}');
INSERT INTO "item_texts" VALUES(2,1,'{"id":"q001","input":"Question 1?","output":"Wrong answer 1","duration_s":1.1,"cost":0.011,"tokens":100,"calls":2,"checks":[{"name":"correct","passed":false,"reason":"Reason 1"}]}');
INSERT INTO "item_texts" VALUES(2,2,'{"id":"q002","input":"Question 2?","output":"Answer 2","duration_s":1.2,"cost":0.012,"tokens":100,"calls":2,"checks":[{"name":"correct","passed":true}]}');
CREATE TABLE messages (
	"key" TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	ts TEXT NOT NULL, 
	comparison_id TEXT NOT NULL, 
	intro JSON NOT NULL, 
	chart_file_id TEXT, 
	CONSTRAINT pk_messages PRIMARY KEY ("key"), 
	CONSTRAINT fk_messages_comparison_id FOREIGN KEY(comparison_id) REFERENCES comparisons (id)
);
INSERT INTO "messages" VALUES('command:b2472816094e7e2e06066f42','C0000000001','1798182868.657762','cc76e74814fa8136','{"text": "Asked by you", "link": null}','FBF74676624');
CREATE TABLE outbox (
	id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	payload JSON NOT NULL, 
	progress JSON NOT NULL, 
	priority INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	due_at DOUBLE NOT NULL, 
	lease INTEGER NOT NULL, 
	error TEXT, 
	CONSTRAINT pk_outbox PRIMARY KEY (id), 
	CONSTRAINT uq_outbox_key UNIQUE ("key")
);
INSERT INTO "outbox" VALUES(1,'command:fd4964121502482690bd4770','note','C0000000001','{"text":"you pinned a (r1) as the baseline of default \u00b7 faq.","asker":{"user":"U0YOU0000","name":"you","response_url":null}}','{"sending_at": 1798182867.8629982}',0,'done',1.79818286785301280025e+09,1.79818289786404228208e+09,1,NULL);
INSERT INTO "outbox" VALUES(2,'command:188048f5a435ce8b182679af','note','C0000000001','{"text":"you subscribed this channel to default. Each finished run is posted here.","asker":{"user":"U0YOU0000","name":"you","response_url":null}}','{"sending_at": 1798182867.934115}',0,'done',1.79818286791092085837e+09,1.79818289793484711652e+09,1,NULL);
INSERT INTO "outbox" VALUES(3,'command:b2472816094e7e2e06066f42','summary','C0000000001','{"run_ids":[1,2],"asker":{"user":"U0YOU0000","name":"you","response_url":null},"baseline_id":null,"changes_only":false}','{"comparison": "cc76e74814fa8136", "intro": {"text": "Asked by you", "link": null}, "sending_at": 1798182868.6436188}',0,'done',1.79818286797743415832e+09,1.79818289864515185351e+09,1,NULL);
INSERT INTO "outbox" VALUES(4,'edit:command:b2472816094e7e2e06066f42','edit','C0000000001','{"message": "command:b2472816094e7e2e06066f42"}','{"image_tries": 5}',1,'done',1.7981828686686658859e+09,1.79818290068399190897e+09,11,NULL);
INSERT INTO "outbox" VALUES(5,'findings:command:b2472816094e7e2e06066f42','findings','C0000000001','{"message": "command:b2472816094e7e2e06066f42"}','{"sending_at": 1798182868.7450273}',1,'done',1.79818286867321348193e+09,1.79818289875022935871e+09,1,NULL);
INSERT INTO "outbox" VALUES(6,'index:cc76e74814fa8136','index','C0000000001','{"comparison": "cc76e74814fa8136"}','{}',1,'done',1.79818286867460727694e+09,1.79818289872859501834e+09,1,NULL);
CREATE TABLE pins (
	project TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	dataset TEXT NOT NULL, 
	variant TEXT NOT NULL, 
	run_id INTEGER NOT NULL, 
	CONSTRAINT pk_pins PRIMARY KEY (project, kind, dataset, variant), 
	CONSTRAINT fk_pins_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "pins" VALUES('default','eval','faq','',1);
CREATE TABLE runs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name TEXT NOT NULL, 
	folded_name TEXT NOT NULL, 
	project TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	dataset TEXT NOT NULL, 
	variant TEXT NOT NULL, 
	format TEXT NOT NULL, 
	status TEXT NOT NULL, 
	branch TEXT, 
	"commit" TEXT, 
	link TEXT, 
	pull_request TEXT, 
	config JSON NOT NULL, 
	totals JSON NOT NULL, 
	warnings JSON NOT NULL, 
	created_at DOUBLE NOT NULL, 
	finished_at DOUBLE, 
	finish_order BIGINT, 
	content_id INTEGER, 
	upload_key TEXT NOT NULL, 
	CONSTRAINT fk_runs_content_id FOREIGN KEY(content_id) REFERENCES contents (id), 
	CONSTRAINT fk_runs_upload_key FOREIGN KEY(upload_key) REFERENCES uploads ("key")
);
INSERT INTO "runs" VALUES(1,'a','a','default','eval','faq','','runcompare','completed',NULL,NULL,NULL,NULL,'{}','{"items": 3, "errors": 0, "items_passed": 3, "checks_passed": 3, "checks_total": 3, "pass_rate": 1.0, "total_cost": 0.033, "avg_duration_s": 1.0999999999999999, "total_tokens": 300, "total_calls": 6, "distinct_items": 3, "checks_score_only": 0, "checks_unscored": 0, "items_judged": 3, "cached": 0, "missing": {}}','[]',1.79818286777541756632e+09,1.79818286777540779115e+09,1,1,'45ae72471061fadf531f3e43d801d7643fe37da7e2782b1ed5984ecd7c8bd6e8');
INSERT INTO "runs" VALUES(2,'b','b','default','eval','faq','','runcompare','completed',NULL,NULL,NULL,NULL,'{}','{"items": 3, "errors": 0, "items_passed": 2, "checks_passed": 2, "checks_total": 3, "pass_rate": 0.6666666666666666, "total_cost": 0.033, "avg_duration_s": 1.0999999999999999, "total_tokens": 300, "total_calls": 6, "distinct_items": 3, "checks_score_only": 0, "checks_unscored": 0, "items_judged": 3, "cached": 0, "missing": {}}','[]',1.79818286781105279924e+09,1.79818286781104254724e+09,2,2,'7aa46c2b23f165c9179fbaa81036e9b510e7d343fb015c543abcaff325468f5d');
INSERT INTO "runs" VALUES(3,'c','c','default','eval','faq','','runcompare','running',NULL,NULL,NULL,NULL,'{}','{"items": 3, "errors": 0, "items_passed": null, "checks_passed": null, "checks_total": null, "pass_rate": null, "total_cost": null, "avg_duration_s": null, "total_tokens": null, "total_calls": null, "distinct_items": 0, "checks_score_only": 0, "checks_unscored": 0, "items_judged": 0, "cached": 0, "missing": {}}','[]',1.79818286782704019541e+09,NULL,NULL,NULL,'2943a87d0f1c55529101492884c11b85b5739fbf4ff92a20bb321c2bdebb96d5');
CREATE TABLE subscriptions (
	channel TEXT NOT NULL, 
	project TEXT NOT NULL, 
	changes_only BOOLEAN NOT NULL, 
	branch TEXT, 
	CONSTRAINT pk_subscriptions PRIMARY KEY (channel, project)
);
INSERT INTO "subscriptions" VALUES('C0000000001','default',0,NULL);
CREATE TABLE uploads (
	"key" TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	channel TEXT, 
	baseline_id INTEGER, 
	CONSTRAINT pk_uploads PRIMARY KEY ("key")
);
INSERT INTO "uploads" VALUES('45ae72471061fadf531f3e43d801d7643fe37da7e2782b1ed5984ecd7c8bd6e8','5eaedfc68def602d285cdea2217f63f0303fedd2a5d68cfd50f57d59e63390f9',NULL,NULL);
INSERT INTO "uploads" VALUES('7aa46c2b23f165c9179fbaa81036e9b510e7d343fb015c543abcaff325468f5d','29221a639a64f24a8ee00de2f0a0438c2e338a8b1a2447bc2c8866d1cf148ed2',NULL,NULL);
INSERT INTO "uploads" VALUES('2943a87d0f1c55529101492884c11b85b5739fbf4ff92a20bb321c2bdebb96d5','bef4e8039629741443fecd3fdff0ba55ff474c2de771699bddece576ada8437b',NULL,NULL);
CREATE INDEX ix_outbox_due ON outbox (state, due_at);
CREATE INDEX ix_runs_content_id ON runs (content_id);
CREATE INDEX ix_runs_finish_order ON runs (finish_order);
CREATE INDEX ix_runs_folded_name ON runs (folded_name);
CREATE INDEX ix_runs_name ON runs (name);
CREATE INDEX ix_runs_series ON runs (project, kind, dataset, variant, finish_order);
CREATE INDEX ix_runs_upload_key ON runs (upload_key);
CREATE INDEX ix_chunk_parts_run_id ON chunk_parts (run_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('contents',2);
INSERT INTO "sqlite_sequence" VALUES('runs',3);
COMMIT;
