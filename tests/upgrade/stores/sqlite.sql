PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE bodies (digest TEXT NOT NULL UNIQUE, zstd BLOB NOT NULL);
INSERT INTO "bodies" VALUES('63895f47dde8dd65b733a7fa3dfef1e65636bbcbfee377e60ef11b28376dea7c',X'28B52FFD20D925040032091C1A90A73A002C24B195FB9C2CB26CB273AE08E982BF6C409F193501C9922E742609A1D31C4E53C714EFA93A2549E8ACE15B431DBA4B7B875453F45D5B69F46B0AE3EE28EA44D05FEDA8171271B2A4CB684126CA8CBE410979B5699D8380B18862FF9C1EA7E87E39D5DAA31C49EC6908E006004019A8275D401AC9B945C546F850F6');
INSERT INTO "bodies" VALUES('3182b59a7769437a5765d69a465c50b3b78812eadfe66398e55df1f83072b145',X'28B52FFD207D7D0300F246181EA0A739FF59558D78C4E4D7D252ABA56FB2644BFC85646A7827FA6DFC2F40B990AAF27CC81C8865698FC4394D8B0F99672B1720E8DAB14546E314B23D1752F572249FAE97F34109C9A9513F0701432B926697D0B3A8CDEA99541FE4B6E86506F00300BC2A8A4A88F0A1EC01');
INSERT INTO "bodies" VALUES('807394430d5dc8ffb9a60d8eee056893eb88eb34bcca024ff545107ff9ad8d1d',X'28B52FFD2077250300C2461619A0A739009AC9AFA5A55676379325CF0EE249294CE24487EAC05707D3F9C931E717865C280BA335445992637C7656B58EA2D6229CF9EA603A3F41E5B31E38B8A23DEB0B02854518ABED8048165C4D3E4A8B146589CD65000E020029C2C0870205');
INSERT INTO "bodies" VALUES('34dced693617f0cf81f38afec74acd13d3652be6b24e30be17db00a0ff96d796',X'28B52FFD20815503002207171980A96D00168B9E8CEA658921AB444E022A253AA5B7359869099716D19AF22B0E797016C65AC869C89A9F2A5788B477999EB6B496701A9CFAA545547E08A697AB0109A7DCDB3F41A0D009A37521F0A4612BFA31EA63AA92CEC3001E030026848029D7C0870205');
INSERT INTO "bodies" VALUES('8a81f435439ee97475b18b69dd0340ed15f0fdf5c7eeac70e3d8c222d3d6434c',X'28B52FFD20793D0300E206171A80B73A8066F2C32FC5ADC510D27309729CA41CBD26DAA6092910672997F15F42C637102751C7389C4B75F025E437E38000554974BA10DE7C967219FF25B3B11EB270559BD61F000CBB1CAB4E49E460AE2E5FAD45505B624F820A07020029C2C0870205');
INSERT INTO "bodies" VALUES('1dd9134d5427aac98f9f58f93e25f380cef9938d07d7ea50ce869c94a7634109',X'28B52FFD20762D0300B286161A80B93900AD05878C16871651CA9E8FEC409240616101ED3251175F08D5F90B3AE71B894C521A476B98D22CE8F8EC2C1818555A2B9CF90BA13A7FC1E5B322D0704D8BD627040EAB1CAB4D81481A5C557E528B18658BCDE4001C020029C2C0870205');
INSERT INTO "bodies" VALUES('08a28b824d9877da1705ecbd36b0d062b07a3366b0bd2158e8390a6b2f906fd3',X'28B52FFD20816D030032C7171A80A96D000A41A726C65C43947DB97A0E4B0905A346B8AD2882129838513936368742D5D103612C8F5E63735CE502C2B1664A6F4FF72ACE80EB9838D1CB07D832BD7C1379C03DCD7D2C0410CD407AD92213BDEC45C7833AB95D8D5665000F0300B0554095C0E1438102');
INSERT INTO "bodies" VALUES('9033b4b480d46f97161d674a07e4298268b06bc95c7a977ab7420b0022ceb8b0',X'28B52FFD207B4D03001287171A80A93A400BC12CD9F7B400294D30A6E39234534113DAB28C28085F2855F11F32C53F14CA921E887399141F327E2B1610701D53748D6178F3174AE5E2C15F2E179F441E7ED2A2F50B01C432903D6E918962EE517E529BE0698D5566000E02002A81C3870205');
INSERT INTO "bodies" VALUES('a885d1dff43ce5f437d7c7c2c4ae5ef6d59edf803c60281471b30596edcf2623',X'28B52FFD20A4B503000208191990256E00FC2F81271BB224F8B2DE9CAD91EE91F84F953B2D01C8381723732C046D4ACB792F95928351AB7C69BEAE2D2CABECCA21D62592C7C2FCB51AA8B9018B23E35CE67824BBF90E72C055CD7D140488364EEF73999464EF3AAAD5896C51686D08F00500CA101A30443AB7A4B40DC70A14');
INSERT INTO "bodies" VALUES('4f365a4939d46d945762346872f1f0a0eaf2abdba774ceecad778c37d51238fc',X'28B52FFD207B2503007286151980A96D000A414F46F5620D51F6E56A47A524AA9605304291F687168FFDD61AFB19884C388D4329E42C6B8D6090ECCDA82EFDD0E2B1DF4274BB1EB070CABDFD23040CAD385A5502912CD87A7E7C1A299A169D89013C04100314CC5173377C8002');
INSERT INTO "bodies" VALUES('1c510996507e0ef2d2a3f4a8721dbee58ff1e41aa7cb370f6bedcf3436a0152b',X'28B52FFD20816D030032C7171A80A96D000A41A726C65C43947DB97A0E4B0921A352B9AD2882129838513936368742D5D103612C8F5E63735CE502C2B1664A6F4FF72ACE80EB9838D1CB07D832BD7C1379C03DCD7D2C0410CD407AD92213BDEC45C7833AB95D8D5665000F0300B0554095C0E1438102');
INSERT INTO "bodies" VALUES('ee5cb8f387d8bfee2e508641547fa17fe261ba70b0593651e2aec597100c063c',X'28B52FFD20762D0300B286161A80B93900AD05878C16871651CA9E8FEC4092007EC1066B30D3125F08D5F90B3AE71B894C521A476B98D22CE8F8EC2C1818555A2B9CF90BA13A7FC1E5B322D0704D8BD627040EAB1CAB4D81481A5C557E528B18658BCDE4001C020029C2C0870205');
INSERT INTO "bodies" VALUES('f724b4fcf055431c5c98561fc85949736105878044c4af1a5a79ec8b1b686cab',X'28B52FFD207D7D0300F246181EA0A739FF59558D78C4E4D7D252ABA56FB2644BFC85642AC6263ADBF85F80B990AAF27CC81C8865698FC4394D8B0F99672B471074EDD822A3710AD99E0BA97AB9209FAE97F34109C9A9513F0701432B926697D0B3A8CDEA99541FE4B6E86506F00300BC2A8A4A88F0A1EC01');
INSERT INTO "bodies" VALUES('9bae30b98d19c3c255f67cc3cfb281d2d066d31f0d41f05c6324006f8c6891ae',X'28B52FFD207B2D030072C6151A90A76D0084D2601B3542B1FF5D4D697C4AF7A2DF1DA0D17F8901A838D31D1B9F3B9A8322488DC158222D8D4F40B0EEAB9CE03A2ACE74C796EAF73524011735F771002834C2E865491E5AB2371D51EAA3EC4AB422A77804100314CC5173377C8002');
INSERT INTO "bodies" VALUES('523c5f8cd1acac6e8cbf6e296833c21721d1ffe1a5948c14d7e53a1bd5807b81',X'28B52FFD20D925040032091C1A90A73A002C24B195FB9C2CB26CB273AE08E952B56C409F193501C9922E742609A1D31C4E53C714EFA93A2549E8ACE15B431DBA4B7B875453F45D5B69F46B0AE3EE28EA44D05FEDA8171271B2A4CB684126CA8CBE410979B5699D8380B18862FF9C1EA7E87E39D5DAA31C49EC6908E006004019A8275D401AC9B945C546F850F6');
INSERT INTO "bodies" VALUES('c9ed9a372d4c24b4571b0d8f958f161c0c25d3575688a7d86d9533df135ea352',X'28B52FFD207D8D0300F2C6181FA0A739FF59558D78C4E4D7D252ABA56FB2644BFC85648AF17FE3444BD50302B990AAF27CC8208A656991C4394D8B0F99672B1F08D0B5638B8EC739647B2EA4EAE5847CBA5ECE093524A746FD2C0410CD489ADD42CFA236AB67527D905BA39719C0030300BC2A8A4A88F0A1EC01');
INSERT INTO "bodies" VALUES('58577887b286a542bd49a97c6a52f51d2f778bf594da4bd3868c7f6dc625d7c4',X'28B52FFD20793D0300E206171A80B73A8066F2C32FC5ADC510D27309729CA43C60C7DBA6092910672997F15F42C637102751C7389C4B75F025E437E38000554974BA10DE7C967219FF25B3B11EB270559BD61F000CBB1CAB4E49E460AE2E5FAD45505B624F820A07020029C2C0870205');
INSERT INTO "bodies" VALUES('91b118997cfffc5c7cc2f8701261cf9ecda56d16da209db4718991b1d4ab0888',X'28B52FFD20816D030032C7171A80A96D000A41A726C65C43947DB97A0E4B0901BE03B8AD2882129838513936368742D5D103612C8F5E63735CE502C2B1664A6F4FF72ACE80EB9838D1CB07D832BD7C1379C03DCD7D2C0410CD407AD92213BDEC45C7833AB95D8D5665000F0300B0554095C0E1438102');
INSERT INTO "bodies" VALUES('90a78682e30d953d69a217d6d98fd674bbb380b732615841b6686fb160650a76',X'28B52FFD207B4D03001287171A80A93A400BC12CD9F7B400294D30A6E39234814FE96D594614045F2855F11F32C53F14CA921E887399141F327E2B1610701D53748D6178F3174AE5E2C15F2E179F441E7ED2A2F50B01C432903D6E918962EE517E529BE0698D5566000E02002A81C3870205');
CREATE TABLE changes (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        time REAL NOT NULL,
        run_id INTEGER,
        site TEXT NOT NULL,                   -- or spider:NAME
        url TEXT NOT NULL,
        kind TEXT NOT NULL,
        status_code INTEGER,
        detail TEXT,                          -- where it moved to, or why there was no answer
        version INTEGER,                      -- new, changed: its own; unmatched: the last that matched
        base INTEGER,                         -- changed: the version that it differs from
        taskid TEXT,                          -- for a spider's result, as are the next two
        result TEXT,
        fields TEXT                           -- changed: JSON, the old and new values that differ
    );
INSERT INTO "changes" VALUES(1,1.79869219525151348114e+09,1,'http://127.0.0.11/docs/','http://127.0.0.11/docs/','new',200,NULL,1,NULL,NULL,NULL,NULL);
INSERT INTO "changes" VALUES(2,1.79869219535309267038e+09,1,'http://127.0.0.11/docs/','http://127.0.0.11/docs/tea','new',200,NULL,1,NULL,NULL,NULL,NULL);
INSERT INTO "changes" VALUES(3,1.79869219536831593513e+09,1,'http://127.0.0.11/docs/','http://127.0.0.11/docs/retired','new',200,NULL,1,NULL,NULL,NULL,NULL);
INSERT INTO "changes" VALUES(4,1.79869219538055753705e+09,1,'http://127.0.0.11/docs/','http://127.0.0.11/docs/unlinked','new',200,NULL,1,NULL,NULL,NULL,NULL);
INSERT INTO "changes" VALUES(5,1.79869219925351452827e+09,2,'http://127.0.0.12/','http://127.0.0.12/','new',200,NULL,1,NULL,NULL,NULL,NULL);
INSERT INTO "changes" VALUES(6,1.79869220453335952754e+09,3,'http://127.0.0.13/','http://127.0.0.13/','new',200,NULL,1,NULL,NULL,NULL,NULL);
INSERT INTO "changes" VALUES(7,1.7986922082330527306e+09,4,'@FOLDER@/watch.csv','http://127.0.0.14/kettle','new',200,NULL,1,NULL,NULL,NULL,NULL);
INSERT INTO "changes" VALUES(8,1.79869220823382902144e+09,4,'@FOLDER@/watch.csv','http://127.0.0.14/cups','new',200,NULL,1,NULL,NULL,NULL,NULL);
INSERT INTO "changes" VALUES(9,1.79869222529336571692e+09,5,'spider:grocer','http://127.0.0.16/salt','new',NULL,NULL,NULL,NULL,'f2f3d5e8a775ba66749e7c5a3947896c','{"product":"salt","price":"70","seen":1798692225.2767427}',NULL);
INSERT INTO "changes" VALUES(10,1.79869222529336571692e+09,5,'spider:grocer','http://127.0.0.16/rice','new',NULL,NULL,NULL,NULL,'0641e29469431a99437f97ada7391c99','{"product":"rice","price":"60","seen":1798692225.2816117}',NULL);
INSERT INTO "changes" VALUES(11,1.79869222912108206752e+09,6,'@FOLDER@/watch.csv','http://127.0.0.14/kettle','changed',200,NULL,2,1,NULL,NULL,NULL);
INSERT INTO "changes" VALUES(12,1.7986922291219120026e+09,6,'http://127.0.0.13/','http://127.0.0.13/','changed',200,NULL,2,1,NULL,NULL,NULL);
INSERT INTO "changes" VALUES(13,1.79869222917305374145e+09,6,'http://127.0.0.11/docs/','http://127.0.0.11/docs/tea','changed',200,NULL,2,1,NULL,NULL,NULL);
INSERT INTO "changes" VALUES(14,1.79869224216523289675e+09,7,'spider:grocer','http://127.0.0.16/rice','changed',NULL,NULL,NULL,NULL,'0641e29469431a99437f97ada7391c99','{"product":"rice","price":"61","seen":1798692242.1601217}','{"price":{"old":"60","new":"61"}}');
INSERT INTO "changes" VALUES(15,1.79869226024275732046e+09,9,'http://127.0.0.11/docs/','http://127.0.0.11/docs/tea','changed',200,NULL,3,2,NULL,NULL,NULL);
INSERT INTO "changes" VALUES(16,1.79869226027771735194e+09,9,'http://127.0.0.11/docs/','http://127.0.0.11/docs/retired','gone',410,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "changes" VALUES(17,1.79869226030036497118e+09,9,'http://127.0.0.12/','http://127.0.0.12/','changed',200,NULL,2,1,NULL,NULL,NULL);
INSERT INTO "changes" VALUES(18,1.79869226031035280228e+09,9,'@FOLDER@/watch.csv','http://127.0.0.14/cups','changed',200,NULL,2,1,NULL,NULL,NULL);
CREATE TABLE claims (url_id INTEGER PRIMARY KEY, worker_id INTEGER NOT NULL, host TEXT NOT NULL);
CREATE TABLE copies (                  -- a URL's last 2xx answer
        url_id INTEGER PRIMARY KEY,
        status_code INTEGER NOT NULL,
        content_type TEXT,
        size INTEGER,
        headers TEXT NOT NULL,                -- JSON pairs
        etag TEXT,
        last_modified TEXT,
        digest TEXT,                          -- of the body; of its headers if too large; NULL if not wanted
        checked_only BOOLEAN NOT NULL,
        with_cookies BOOLEAN NOT NULL,
        downloaded_at REAL NOT NULL
    );
INSERT INTO "copies" VALUES(1,200,'text/html',217,'[["Content-Length", "217"], ["Server", "BaseHTTP/0.6 Python/3.11.7"], ["Date", "Thu, 31 Dec 2026 04:44:20 GMT"], ["Content-Type", "text/html"], ["Etag", "\"902598850\""]]','"902598850"',NULL,'523c5f8cd1acac6e8cbf6e296833c21721d1ffe1a5948c14d7e53a1bd5807b81',0,0,1.798692260242017746e+09);
INSERT INTO "copies" VALUES(2,200,'text/html',125,'[["Content-Length", "125"], ["Server", "BaseHTTP/0.6 Python/3.11.7"], ["Date", "Thu, 31 Dec 2026 04:44:20 GMT"], ["Content-Type", "text/html"], ["Etag", "\"158267\""]]','"158267"',NULL,'c9ed9a372d4c24b4571b0d8f958f161c0c25d3575688a7d86d9533df135ea352',0,0,1.79869226024275732046e+09);
INSERT INTO "copies" VALUES(4,200,'text/html',119,'[["Content-Length", "119"], ["Server", "BaseHTTP/0.6 Python/3.11.7"], ["Date", "Thu, 31 Dec 2026 04:43:15 GMT"], ["Content-Type", "text/html"], ["Etag", "\"3337583114\""]]',NULL,NULL,'807394430d5dc8ffb9a60d8eee056893eb88eb34bcca024ff545107ff9ad8d1d',0,0,1.79869219536831593513e+09);
INSERT INTO "copies" VALUES(6,200,'text/html',129,'[["Content-Length", "129"], ["Server", "BaseHTTP/0.6 Python/3.11.7"], ["Date", "Thu, 31 Dec 2026 04:43:15 GMT"], ["Content-Type", "text/html"], ["Etag", "\"2591007660\""]]','"2591007660"',NULL,'34dced693617f0cf81f38afec74acd13d3652be6b24e30be17db00a0ff96d796',0,0,1.79869219538055753705e+09);
INSERT INTO "copies" VALUES(7,200,'text/html',121,'[["Content-Length", "121"], ["Server", "BaseHTTP/0.6 Python/3.11.7"], ["Date", "Thu, 31 Dec 2026 04:44:20 GMT"], ["Content-Type", "text/html"], ["Etag", "\"3925507881\""]]','"3925507881"',NULL,'58577887b286a542bd49a97c6a52f51d2f778bf594da4bd3868c7f6dc625d7c4',0,0,1.79869226030036497118e+09);
INSERT INTO "copies" VALUES(8,200,'text/html',118,'[["Content-Length", "118"], ["Server", "BaseHTTP/0.6 Python/3.11.7"], ["Date", "Thu, 31 Dec 2026 04:43:49 GMT"], ["Content-Type", "text/html"], ["Etag", "\"2780542880\""]]','"2780542880"',NULL,'ee5cb8f387d8bfee2e508641547fa17fe261ba70b0593651e2aec597100c063c',0,0,1.7986922291219120026e+09);
INSERT INTO "copies" VALUES(9,200,'text/html',129,'[["Content-Length", "129"], ["Server", "BaseHTTP/0.6 Python/3.11.7"], ["Date", "Thu, 31 Dec 2026 04:44:20 GMT"], ["Content-Type", "text/html"], ["Etag", "\"2694001924\""]]','"2694001924"',NULL,'91b118997cfffc5c7cc2f8701261cf9ecda56d16da209db4718991b1d4ab0888',0,0,1.79869226030281925202e+09);
INSERT INTO "copies" VALUES(10,200,'text/html',123,'[["Content-Length", "123"], ["Server", "BaseHTTP/0.6 Python/3.11.7"], ["Date", "Thu, 31 Dec 2026 04:44:20 GMT"], ["Content-Type", "text/html"], ["Etag", "\"2603095602\""]]','"2603095602"',NULL,'90a78682e30d953d69a217d6d98fd674bbb380b732615841b6686fb160650a76',0,0,1.79869226031035280228e+09);
CREATE TABLE crawlproj_version(version);
INSERT INTO "crawlproj_version" VALUES(1);
CREATE TABLE cursors (
        name TEXT NOT NULL,
        site TEXT NOT NULL,                   -- '': all sites
        seq INTEGER NOT NULL,                 -- it has been given the changes up to here
        PRIMARY KEY (name, site)
    ) WITHOUT ROWID;
INSERT INTO "cursors" VALUES('reader','',14);
CREATE TABLE deliveries (              -- items that went through all of a spider's pipelines
        project TEXT NOT NULL,
        digest TEXT NOT NULL,
        item_key TEXT NOT NULL,
        run_id INTEGER NOT NULL,
        seen_at REAL NOT NULL,
        PRIMARY KEY (project, digest)
    ) WITHOUT ROWID;
INSERT INTO "deliveries" VALUES('grocer','19ea7034a85ff57c1863c73638623d19','f2f3d5e8a775ba66749e7c5a3947896c',5,1798692256.17732);
INSERT INTO "deliveries" VALUES('grocer','7dca576a359fe0e0a386786b608e47b1','0641e29469431a99437f97ada7391c99',7,1.79869225617738819119e+09);
CREATE TABLE entries (
        entry_id INTEGER PRIMARY KEY AUTOINCREMENT,
        feed_id INTEGER NOT NULL,
        guid TEXT,
        link TEXT,
        place TEXT,                           -- the link, as it is compared
        title TEXT,
        published REAL,
        summary TEXT NOT NULL,
        content TEXT,                         -- a digest
        is_news BOOLEAN NOT NULL,             -- not of the first poll, nor of an archive
        new_at REAL                           -- when it was found; or else published
    );
INSERT INTO "entries" VALUES(1,1,'urn:first',NULL,NULL,'first',NULL,'',NULL,0,NULL);
INSERT INTO "entries" VALUES(2,2,'urn:only',NULL,NULL,'only',NULL,'',NULL,0,NULL);
INSERT INTO "entries" VALUES(3,1,'urn:sent',NULL,NULL,'sent',NULL,'',NULL,1,1.79869223719429016106e+09);
INSERT INTO "entries" VALUES(4,1,'urn:unsent',NULL,NULL,'unsent',NULL,'',NULL,1,1.79869225126057481764e+09);
CREATE TABLE feeds (
        feed_id INTEGER PRIMARY KEY AUTOINCREMENT,
        url TEXT NOT NULL UNIQUE,
        typed_url TEXT NOT NULL UNIQUE,       -- the same, or the page that advertised it
        name TEXT NOT NULL UNIQUE,
        title TEXT,                           -- the user's, as is the next
        description TEXT,
        own_title TEXT,
        own_description TEXT,
        every REAL NOT NULL,
        login TEXT,
        trusted BOOLEAN NOT NULL,             -- it may be on a private network
        etag TEXT,
        last_modified TEXT,
        digest TEXT,                          -- of the last body that was read well
        downloaded_at REAL NOT NULL DEFAULT 0,
        polled_at REAL,
        due_at REAL NOT NULL DEFAULT 0,
        failures INTEGER NOT NULL DEFAULT 0,
        error TEXT,
        claimed_by INTEGER
    );
INSERT INTO "feeds" VALUES(1,'http://127.0.0.15/blog.xml','http://127.0.0.15/blog.xml','blog',NULL,NULL,'Blog',NULL,900.0,NULL,1,'"2296428570"',NULL,'6fc1cdc7c31fffc20655c61105f47b5f83372cfb264a1371ae9347d5bc45f955',1.79869225114910197263e+09,1.79869225126057481764e+09,1.7986930612605748176e+09,0,NULL,NULL);
INSERT INTO "feeds" VALUES(2,'http://127.0.0.15/quiet.xml','http://127.0.0.15/quiet.xml','my-own-title','My own title',NULL,'Quiet',NULL,3600.0,NULL,1,'"1324523462"',NULL,'4945f2e184d86bdaa567cbbb8793113505627d4f03bf5a088c82be8ffe337e44',1.79869225115336155889e+09,1798692251.26116,1798695491.26116,0,NULL,NULL);
CREATE TABLE former_ids (url TEXT NOT NULL, url_id INTEGER NOT NULL);
CREATE TABLE hints (                   -- unlike site_urls, these outlive a change of options
        url_id INTEGER NOT NULL,
        site_id INTEGER NOT NULL,
        changes REAL NOT NULL DEFAULT 0,      -- its rhythm
        days REAL NOT NULL DEFAULT 0,
        sitemap_id INTEGER,                   -- minus site_id: its file has just dropped it
        lastmod REAL,
        moves INTEGER NOT NULL DEFAULT 0,     -- of lastmod, since the last visit that was judged
        moved_at REAL,
        found_changed BOOLEAN,                -- by a visit that has yet to be held against the sitemap
        PRIMARY KEY (url_id, site_id)
    ) WITHOUT ROWID;
INSERT INTO "hints" VALUES(1,1,0.0,7.52201706251087861762e-04,NULL,NULL,0,NULL,NULL);
INSERT INTO "hints" VALUES(2,1,2.00011037940148295177e+00,7.51039212306542683893e-04,NULL,NULL,0,NULL,NULL);
INSERT INTO "hints" VALUES(4,1,1.00003599728787517797e+00,7.51264205865915645626e-04,NULL,NULL,0,NULL,NULL);
INSERT INTO "hints" VALUES(6,1,0.0,7.51380167160360917105e-04,1,1577836800.0,0,NULL,NULL);
INSERT INTO "hints" VALUES(7,2,1.00003608400984433934e+00,7.06551875646443299297e-04,NULL,NULL,0,NULL,NULL);
INSERT INTO "hints" VALUES(8,3,1.00002777435593959154e+00,6.45452898752933105358e-04,NULL,NULL,0,NULL,NULL);
INSERT INTO "hints" VALUES(9,4,1.00002349083691055575e+00,6.0266072814871556474e-04,NULL,NULL,0,NULL,NULL);
INSERT INTO "hints" VALUES(10,4,1.00003603728889167712e+00,6.02729590666683081104e-04,NULL,NULL,0,NULL,NULL);
CREATE TABLE links (
        source_id INTEGER NOT NULL,
        target_id INTEGER NOT NULL,
        kind INTEGER NOT NULL,                -- 1 link, 2 asset, 3 redirect
        PRIMARY KEY (source_id, target_id, kind)
    ) WITHOUT ROWID;
INSERT INTO "links" VALUES(1,2,1);
INSERT INTO "links" VALUES(3,2,3);
INSERT INTO "links" VALUES(1,3,1);
INSERT INTO "links" VALUES(1,4,1);
INSERT INTO "links" VALUES(1,5,1);
CREATE TABLE origins (
        origin_id INTEGER PRIMARY KEY AUTOINCREMENT,
        origin TEXT NOT NULL UNIQUE,
        robots TEXT                           -- the last good robots.txt; '' where there is none
    );
INSERT INTO "origins" VALUES(1,'http://127.0.0.11','');
INSERT INTO "origins" VALUES(2,'http://127.0.0.12','');
INSERT INTO "origins" VALUES(3,'http://127.0.0.13','');
INSERT INTO "origins" VALUES(4,'http://127.0.0.14','');
INSERT INTO "origins" VALUES(5,'http://127.0.0.15','');
CREATE TABLE outbox (
        message_id INTEGER PRIMARY KEY AUTOINCREMENT,
        subscriber_id INTEGER NOT NULL,
        entry_id INTEGER,                     -- or else a digest, in the next two
        title TEXT,
        text TEXT,
        attempts INTEGER NOT NULL DEFAULT 0,
        error TEXT,
        UNIQUE (subscriber_id, entry_id)
    );
INSERT INTO "outbox" VALUES(3,2,4,NULL,NULL,1,'it answers 500');
CREATE TABLE pauses (host TEXT PRIMARY KEY, ends_at REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE replies (                 -- what a user's own spider was last answered
        url_id INTEGER NOT NULL,
        spider TEXT NOT NULL,
        variant TEXT NOT NULL,                -- a hash of the credentials, and of what Vary names
        status_code INTEGER NOT NULL,
        headers TEXT NOT NULL,
        digest TEXT NOT NULL,                 -- of the body as it was sent
        sets_cookie BOOLEAN NOT NULL,
        has_credentials BOOLEAN NOT NULL,
        itag TEXT,
        use TEXT NOT NULL,                    -- what the callback made of it
        downloaded_at REAL NOT NULL,
        seen_at REAL NOT NULL,
        noted_mtime REAL,                     -- the URL's mtime then, to notice an edit
        PRIMARY KEY (url_id, spider, variant)
    );
INSERT INTO "replies" VALUES(11,'grocer','0780722d9eb9895940eeb0e5ee3635dd',200,'[["Content-Length","164"],["Server","BaseHTTP/0.6 Python/3.11.7"],["Date","Thu, 31 Dec 2026 04:43:45 GMT"],["Content-Type","text/html"],["Etag","\"887637554\""]]','a885d1dff43ce5f437d7c7c2c4ae5ef6d59edf803c60281471b30596edcf2623',0,0,NULL,'hub',1.79869222522883129115e+09,1.79869225610869050025e+09,1798692256.109);
INSERT INTO "replies" VALUES(12,'grocer','e54d841cd742680e47f31e5889d9cc40',200,'[["Content-Length","123"],["Server","BaseHTTP/0.6 Python/3.11.7"],["Date","Thu, 31 Dec 2026 04:43:45 GMT"],["Content-Type","text/html"],["Etag","\"2413036724\""]]','4f365a4939d46d945762346872f1f0a0eaf2abdba774ceecad778c37d51238fc',0,0,NULL,'leaf',1.79869222525979471213e+09,1.79869225614441132542e+09,1798692256.144);
INSERT INTO "replies" VALUES(13,'grocer','65ce821c48ed54bd69eca5a6a28e991c',200,'[["Content-Length","123"],["Server","BaseHTTP/0.6 Python/3.11.7"],["Date","Thu, 31 Dec 2026 04:44:02 GMT"],["Content-Type","text/html"],["Etag","\"3987405708\""]]','9bae30b98d19c3c255f67cc3cfb281d2d066d31f0d41f05c6324006f8c6891ae',0,0,NULL,'leaf',1798692242.12655,1.79869225614478802678e+09,1798692256.145);
CREATE TABLE results (
        result_id INTEGER PRIMARY KEY AUTOINCREMENT,
        project TEXT NOT NULL,
        taskid TEXT NOT NULL,
        url TEXT NOT NULL,
        result TEXT NOT NULL,                 -- JSON
        updatetime REAL NOT NULL,             -- when its content last changed
        digest TEXT NOT NULL,
        page TEXT NOT NULL,                   -- the fingerprint of the request that last gave it
        item_key TEXT NOT NULL,               -- its identity before the pipelines
        seen_at REAL NOT NULL,
        logged_digest TEXT,                   -- as the change log knows it
        logged TEXT,                          -- that result, while this one differs
        UNIQUE (project, taskid)
    );
INSERT INTO "results" VALUES(1,'grocer','f2f3d5e8a775ba66749e7c5a3947896c','http://127.0.0.16/salt','{"product":"salt","price":"70","seen":1798692225.2767427}',1.79869222529168462749e+09,'19ea7034a85ff57c1863c73638623d19','6d8fe374965e77bbee6a40d36157555a84c41ca6','f2f3d5e8a775ba66749e7c5a3947896c',1798692256.17732,'19ea7034a85ff57c1863c73638623d19',NULL);
INSERT INTO "results" VALUES(2,'grocer','0641e29469431a99437f97ada7391c99','http://127.0.0.16/rice','{"product":"rice","price":"61","seen":1798692242.1601217}',1.79869224216365766527e+09,'7dca576a359fe0e0a386786b608e47b1','504d810173b2d40d43d1eaa1f661f6916bc3b055','0641e29469431a99437f97ada7391c99',1.79869225617738819119e+09,'7dca576a359fe0e0a386786b608e47b1',NULL);
CREATE TABLE run_sites (
        run_id INTEGER NOT NULL,
        site_id INTEGER NOT NULL,
        forced BOOLEAN NOT NULL,
        checked INTEGER,                      -- once it has ended, as are the next two
        changes INTEGER,
        problem TEXT,                         -- why it was incomplete
        PRIMARY KEY (site_id, run_id)
    ) WITHOUT ROWID;
INSERT INTO "run_sites" VALUES(1,1,0,5,4,NULL);
INSERT INTO "run_sites" VALUES(6,1,1,5,1,NULL);
INSERT INTO "run_sites" VALUES(9,1,1,5,2,NULL);
INSERT INTO "run_sites" VALUES(2,2,0,1,1,NULL);
INSERT INTO "run_sites" VALUES(6,2,1,1,0,NULL);
INSERT INTO "run_sites" VALUES(9,2,1,1,1,NULL);
INSERT INTO "run_sites" VALUES(3,3,0,1,1,NULL);
INSERT INTO "run_sites" VALUES(6,3,1,1,1,NULL);
INSERT INTO "run_sites" VALUES(9,3,1,1,0,NULL);
INSERT INTO "run_sites" VALUES(4,4,0,2,2,NULL);
INSERT INTO "run_sites" VALUES(6,4,1,2,1,NULL);
INSERT INTO "run_sites" VALUES(9,4,1,2,1,NULL);
CREATE TABLE runs (
        run_id INTEGER PRIMARY KEY AUTOINCREMENT,
        site TEXT,                            -- spider:NAME; NULL where run_sites names them
        started_at REAL NOT NULL,
        seq_before INTEGER NOT NULL,          -- its changes come after this one
        seq_after INTEGER,                    -- and end with this one
        seen_at REAL NOT NULL,                -- its last sign of life
        pages_left INTEGER,                   -- of max_pages, for all of its workers
        finished_at REAL                      -- NULL: still going, killed or interrupted
    );
INSERT INTO "runs" VALUES(1,NULL,1.79869219515418434147e+09,0,4,1.79869219545564031602e+09,NULL,1.79869219545564031602e+09);
INSERT INTO "runs" VALUES(2,NULL,1.79869219914815402032e+09,4,5,1.79869219930478549005e+09,NULL,1.79869219930478549005e+09);
INSERT INTO "runs" VALUES(3,NULL,1.79869220443678832057e+09,5,6,1.79869220459284400942e+09,NULL,1.79869220459284400942e+09);
INSERT INTO "runs" VALUES(4,NULL,1.79869220813618659968e+09,6,8,1.7986922082680878639e+09,NULL,1.7986922082680878639e+09);
INSERT INTO "runs" VALUES(5,'spider:grocer',1.79869222519493842122e+09,8,10,1.79869222529336571692e+09,NULL,1.79869222529336571692e+09);
INSERT INTO "runs" VALUES(6,NULL,1.7986922288995258808e+09,10,13,1.79869222929280018802e+09,NULL,1.79869222929280018802e+09);
INSERT INTO "runs" VALUES(7,'spider:grocer',1.79869224205018472676e+09,13,14,1.79869224216523289675e+09,NULL,1.79869224216523289675e+09);
INSERT INTO "runs" VALUES(8,'spider:grocer',1.79869225605110621447e+09,14,14,1.79869225617880487437e+09,NULL,1.79869225617880487437e+09);
INSERT INTO "runs" VALUES(9,NULL,1.79869226003011679652e+09,14,18,1.79869226034765362738e+09,NULL,1.79869226034765362738e+09);
CREATE TABLE site_urls (
        url_id INTEGER NOT NULL,
        site_id INTEGER NOT NULL,
        role TEXT NOT NULL,
        depth INTEGER NOT NULL,
        hops INTEGER NOT NULL,
        trusted BOOLEAN NOT NULL,
        origin_id INTEGER,                    -- NULL, like due_at, for a URL that is left out
        due_at REAL,
        PRIMARY KEY (url_id, site_id)
    ) WITHOUT ROWID;
INSERT INTO "site_urls" VALUES(1,1,'crawl',0,0,1,1,1798847780.242);
INSERT INTO "site_urls" VALUES(2,1,'crawl',1,0,1,1,1798847780.243);
INSERT INTO "site_urls" VALUES(3,1,'crawl',1,0,1,1,1798847780.243);
INSERT INTO "site_urls" VALUES(4,1,'crawl',1,0,1,1,1798695860.278);
INSERT INTO "site_urls" VALUES(5,1,'filtered',1,0,1,NULL,NULL);
INSERT INTO "site_urls" VALUES(6,1,'crawl',1,0,1,1,1798847780.3);
INSERT INTO "site_urls" VALUES(7,2,'crawl',0,0,1,2,1798770020.3);
INSERT INTO "site_urls" VALUES(8,3,'crawl',0,0,1,3,1798770020.3);
INSERT INTO "site_urls" VALUES(9,4,'crawl',0,0,1,4,1798711700.303);
INSERT INTO "site_urls" VALUES(10,4,'crawl',0,0,1,4,1798711700.31);
CREATE TABLE sitemaps (
        sitemap_id INTEGER PRIMARY KEY AUTOINCREMENT,
        site_id INTEGER NOT NULL,
        url TEXT NOT NULL,
        etag TEXT,
        last_modified TEXT,
        downloaded_at REAL NOT NULL DEFAULT 0,
        digest TEXT,                          -- NULL: read it again, as the site's scope has changed
        children TEXT NOT NULL DEFAULT '[]'   -- JSON: the sitemaps that an index names
    );
INSERT INTO "sitemaps" VALUES(1,1,'http://127.0.0.11/sitemap.xml','"2369333409"',NULL,1.79869219525284719466e+09,'054a68235ca2fc034444a9facb3e3dda9b0ff3e51fd27eb11b9dcbd19210e8cb','[]');
CREATE TABLE sites (
        site_id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE,            -- the start URL, or the watch list's path
        is_list BOOLEAN NOT NULL,
        options TEXT NOT NULL DEFAULT '{}',
        revision INTEGER NOT NULL DEFAULT 0,  -- tells other processes to read the site again
        planned BOOLEAN NOT NULL DEFAULT false, -- site_urls agrees with the options and the starts
        adopted_to INTEGER NOT NULL DEFAULT 0,-- the last url_id searched for unlinked pages
        learned TEXT,                         -- JSON: its schedule, and its trust in the sitemap
        forced_at REAL                        -- max_age=0: pages last seen before this are due
    );
INSERT INTO "sites" VALUES(1,'http://127.0.0.11/docs/',0,'{"deny": "/drafts/", "ignore": ".clock", "max_age": "2d", "select": "main"}',4,1,13,NULL,1.79869226003011679652e+09);
INSERT INTO "sites" VALUES(2,'http://127.0.0.12/',0,'{}',5,1,13,NULL,1.79869226003011679652e+09);
INSERT INTO "sites" VALUES(3,'http://127.0.0.13/',0,'{}',4,1,13,NULL,1.79869226003011679652e+09);
INSERT INTO "sites" VALUES(4,'@FOLDER@/watch.csv',1,'{"max_age": "6h"}',5,1,0,NULL,1.79869226003011679652e+09);
CREATE TABLE starts (                  -- start URLs, and the URLs that they redirect to
        site_id INTEGER NOT NULL,
        start_id INTEGER NOT NULL,
        url_id INTEGER NOT NULL,
        login TEXT,                           -- an Authorization header
        css_select TEXT,                      -- a watch list's own for this row
        css_ignore TEXT,
        PRIMARY KEY (site_id, start_id, url_id)
    ) WITHOUT ROWID;
INSERT INTO "starts" VALUES(1,1,1,NULL,NULL,NULL);
INSERT INTO "starts" VALUES(2,7,7,'Basic YW5uOm9wZW4tc2VzYW1l',NULL,NULL);
INSERT INTO "starts" VALUES(3,8,8,NULL,NULL,NULL);
INSERT INTO "starts" VALUES(4,9,9,NULL,'main','.clock');
INSERT INTO "starts" VALUES(4,10,10,NULL,NULL,'nav');
CREATE TABLE subscribers (
        subscriber_id INTEGER PRIMARY KEY AUTOINCREMENT,
        feed_id INTEGER,
        site_id INTEGER,
        target TEXT NOT NULL,                 -- an Apprise URL, or jid:USER
        told_to INTEGER,                      -- the last entry before it came; the last change in a digest
        claimed_by INTEGER
    );
INSERT INTO "subscribers" VALUES(1,NULL,3,'json://bot:hunter2@127.0.0.17/hook',18,NULL);
INSERT INTO "subscribers" VALUES(2,1,NULL,'json://bot:hunter2@127.0.0.17/hook',0,NULL);
CREATE TABLE urls (
        url_id INTEGER PRIMARY KEY AUTOINCREMENT,
        url TEXT NOT NULL UNIQUE,
        ctime TIMESTAMP DEFAULT CURRENT_TIMESTAMP,
        mtime TIMESTAMP,
        status_code INTEGER,
        content_type TEXT,
        size INTEGER,
        error TEXT,                           -- why the last visit got no answer
        failures INTEGER NOT NULL DEFAULT 0,  -- visits in a row that found it broken
        definite_status INTEGER,              -- the last one before status_code that was no passing failure
        trouble TEXT,                         -- gone, moved or broken, as the change log last said
        blocked TEXT,                         -- why it was not asked for, the last time it was due
        private BOOLEAN NOT NULL DEFAULT false, -- it answered from a private address
        embedded BOOLEAN NOT NULL DEFAULT false, -- it was discovered as an image, script or style
        by_spider BOOLEAN NOT NULL DEFAULT false, -- visited by a user's spider, which no site counts
        planned BOOLEAN NOT NULL DEFAULT false, -- the sites have been offered it
        planned_mtime TIMESTAMP               -- the mtime that its due times stem from
    );
INSERT INTO "urls" VALUES(1,'http://127.0.0.11/docs/','2026-12-31 04:43:15','2026-12-31 04:44:20.242',200,'text/html',217,NULL,0,200,NULL,NULL,1,0,0,1,'2026-12-31 04:44:20.242');
INSERT INTO "urls" VALUES(2,'http://127.0.0.11/docs/tea','2026-12-31 04:43:15','2026-12-31 04:44:20.243',200,'text/html',125,NULL,0,200,NULL,NULL,1,0,0,1,'2026-12-31 04:44:20.243');
INSERT INTO "urls" VALUES(3,'http://127.0.0.11/docs/old','2026-12-31 04:43:15','2026-12-31 04:44:20.243',301,'text/html',0,NULL,0,301,NULL,NULL,1,0,0,1,'2026-12-31 04:44:20.243');
INSERT INTO "urls" VALUES(4,'http://127.0.0.11/docs/retired','2026-12-31 04:43:15','2026-12-31 04:44:20.278',410,'text/html',0,NULL,1,200,'gone',NULL,1,0,0,1,'2026-12-31 04:44:20.278');
INSERT INTO "urls" VALUES(5,'http://127.0.0.11/docs/drafts/one','2026-12-31 04:43:15',NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,0,0,1,NULL);
INSERT INTO "urls" VALUES(6,'http://127.0.0.11/docs/unlinked','2026-12-31 04:43:15','2026-12-31 04:44:20.300',200,'text/html',129,NULL,0,NULL,NULL,NULL,1,0,0,1,'2026-12-31 04:44:20.300');
INSERT INTO "urls" VALUES(7,'http://127.0.0.12/','2026-12-31 04:43:19','2026-12-31 04:44:20.300',200,'text/html',121,NULL,0,200,NULL,NULL,1,0,0,1,'2026-12-31 04:44:20.300');
INSERT INTO "urls" VALUES(8,'http://127.0.0.13/','2026-12-31 04:43:24','2026-12-31 04:44:20.300',200,'text/html',118,NULL,0,200,NULL,NULL,1,0,0,1,'2026-12-31 04:44:20.300');
INSERT INTO "urls" VALUES(9,'http://127.0.0.14/kettle','2026-12-31 04:43:28','2026-12-31 04:44:20.303',200,'text/html',129,NULL,0,200,NULL,NULL,1,0,0,1,'2026-12-31 04:44:20.303');
INSERT INTO "urls" VALUES(10,'http://127.0.0.14/cups','2026-12-31 04:43:28','2026-12-31 04:44:20.310',200,'text/html',123,NULL,0,200,NULL,NULL,1,0,0,1,'2026-12-31 04:44:20.310');
INSERT INTO "urls" VALUES(11,'http://127.0.0.16/','2026-12-31 04:43:45','2026-12-31 04:44:16.109',200,'text/html',164,NULL,0,200,NULL,NULL,0,0,1,1,'2026-12-31 04:44:16.109');
INSERT INTO "urls" VALUES(12,'http://127.0.0.16/salt','2026-12-31 04:43:45','2026-12-31 04:44:16.144',200,'text/html',123,NULL,0,200,NULL,NULL,0,0,1,1,'2026-12-31 04:44:16.144');
INSERT INTO "urls" VALUES(13,'http://127.0.0.16/rice','2026-12-31 04:43:45','2026-12-31 04:44:16.145',200,'text/html',123,NULL,0,200,NULL,NULL,0,0,1,1,'2026-12-31 04:44:16.145');
CREATE TABLE versions (
        url_id INTEGER NOT NULL,
        number INTEGER NOT NULL,
        digest TEXT NOT NULL,
        content_type TEXT,
        size INTEGER,
        time REAL NOT NULL,
        PRIMARY KEY (url_id, number)
    ) WITHOUT ROWID;
INSERT INTO "versions" VALUES(1,1,'63895f47dde8dd65b733a7fa3dfef1e65636bbcbfee377e60ef11b28376dea7c','text/html',217,1.79869219525151348114e+09);
INSERT INTO "versions" VALUES(2,1,'3182b59a7769437a5765d69a465c50b3b78812eadfe66398e55df1f83072b145','text/html',125,1.79869219535309267038e+09);
INSERT INTO "versions" VALUES(2,2,'f724b4fcf055431c5c98561fc85949736105878044c4af1a5a79ec8b1b686cab','text/html',125,1.79869222917305374145e+09);
INSERT INTO "versions" VALUES(2,3,'c9ed9a372d4c24b4571b0d8f958f161c0c25d3575688a7d86d9533df135ea352','text/html',125,1.79869226024275732046e+09);
INSERT INTO "versions" VALUES(4,1,'807394430d5dc8ffb9a60d8eee056893eb88eb34bcca024ff545107ff9ad8d1d','text/html',119,1.79869219536831593513e+09);
INSERT INTO "versions" VALUES(6,1,'34dced693617f0cf81f38afec74acd13d3652be6b24e30be17db00a0ff96d796','text/html',129,1.79869219538055753705e+09);
INSERT INTO "versions" VALUES(7,1,'8a81f435439ee97475b18b69dd0340ed15f0fdf5c7eeac70e3d8c222d3d6434c','text/html',121,1.79869219925351452827e+09);
INSERT INTO "versions" VALUES(7,2,'58577887b286a542bd49a97c6a52f51d2f778bf594da4bd3868c7f6dc625d7c4','text/html',121,1.79869226030036497118e+09);
INSERT INTO "versions" VALUES(8,1,'1dd9134d5427aac98f9f58f93e25f380cef9938d07d7ea50ce869c94a7634109','text/html',118,1.79869220453335952754e+09);
INSERT INTO "versions" VALUES(8,2,'ee5cb8f387d8bfee2e508641547fa17fe261ba70b0593651e2aec597100c063c','text/html',118,1.7986922291219120026e+09);
INSERT INTO "versions" VALUES(9,1,'08a28b824d9877da1705ecbd36b0d062b07a3366b0bd2158e8390a6b2f906fd3','text/html',129,1.7986922082330527306e+09);
INSERT INTO "versions" VALUES(9,2,'1c510996507e0ef2d2a3f4a8721dbee58ff1e41aa7cb370f6bedcf3436a0152b','text/html',129,1.79869222912108206752e+09);
INSERT INTO "versions" VALUES(10,1,'9033b4b480d46f97161d674a07e4298268b06bc95c7a977ab7420b0022ceb8b0','text/html',123,1.79869220823382902144e+09);
INSERT INTO "versions" VALUES(10,2,'90a78682e30d953d69a217d6d98fd674bbb380b732615841b6686fb160650a76','text/html',123,1.79869226031035280228e+09);
CREATE TABLE workers (
        worker_id INTEGER PRIMARY KEY AUTOINCREMENT,
        run_id INTEGER,                       -- NULL: it polls feeds or sends messages
        seen_at REAL NOT NULL
    );
CREATE INDEX urls_unplanned ON urls (url_id) WHERE NOT planned OR mtime IS NOT planned_mtime;
CREATE INDEX urls_in_trouble ON urls (url_id) WHERE failures > 0 OR blocked IS NOT NULL;
CREATE INDEX links_by_target ON links (target_id);
CREATE INDEX copies_by_digest ON copies (digest);
CREATE INDEX versions_by_digest ON versions (digest);
CREATE INDEX edits_by_url ON changes (url) WHERE kind = 'changed';
CREATE INDEX starts_by_url ON starts (url_id);
CREATE INDEX starts_with_logins ON starts (site_id) WHERE login IS NOT NULL;
CREATE INDEX frontier ON site_urls (site_id, origin_id, due_at, depth) WHERE due_at IS NOT NULL;
CREATE INDEX sitemaps_by_url ON sitemaps (url);
CREATE INDEX sitemaps_by_site ON sitemaps (site_id);
CREATE INDEX hints_by_sitemap ON hints (sitemap_id) WHERE sitemap_id IS NOT NULL;
CREATE INDEX hints_to_judge ON hints (site_id) WHERE found_changed IS NOT NULL;
CREATE INDEX replies_by_digest ON replies (digest);
CREATE INDEX results_in_order ON results (project, result_id);
CREATE INDEX results_by_item ON results (project, item_key);
CREATE INDEX results_unlogged ON results (project) WHERE digest IS NOT logged_digest;
CREATE INDEX deliveries_by_item ON deliveries (project, item_key, seen_at);
CREATE INDEX entries_by_feed ON entries (feed_id, new_at);
CREATE INDEX subscribers_by_feed ON subscribers (feed_id);
CREATE TRIGGER subscribers_deleted AFTER DELETE ON subscribers BEGIN
        DELETE FROM outbox WHERE subscriber_id = OLD.subscriber_id;
    END;
CREATE TRIGGER urls_deleted AFTER DELETE ON urls BEGIN
        UPDATE copies SET etag = NULL, last_modified = NULL
        WHERE url_id IN (SELECT source_id FROM links WHERE target_id = OLD.url_id);
        DELETE FROM links WHERE source_id = OLD.url_id;
        DELETE FROM links WHERE target_id = OLD.url_id;
        DELETE FROM copies WHERE url_id = OLD.url_id;
        DELETE FROM replies WHERE url_id = OLD.url_id;
        DELETE FROM versions WHERE url_id = OLD.url_id;
        UPDATE changes SET version = NULL, base = NULL WHERE url = OLD.url AND kind = 'changed';
        DELETE FROM starts WHERE url_id = OLD.url_id AND url_id != start_id;
        DELETE FROM site_urls WHERE url_id = OLD.url_id;
        DELETE FROM hints WHERE url_id = OLD.url_id;
        DELETE FROM claims WHERE url_id = OLD.url_id;
    END;
CREATE TRIGGER urls_inserted BEFORE INSERT ON urls WHEN (NOT NEW.planned) BEGIN
        INSERT INTO former_ids (url, url_id) SELECT url, url_id FROM urls WHERE url = NEW.url;
    END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',9);
INSERT INTO "sqlite_sequence" VALUES('workers',12);
INSERT INTO "sqlite_sequence" VALUES('sites',4);
INSERT INTO "sqlite_sequence" VALUES('urls',13);
INSERT INTO "sqlite_sequence" VALUES('origins',5);
INSERT INTO "sqlite_sequence" VALUES('changes',18);
INSERT INTO "sqlite_sequence" VALUES('sitemaps',1);
INSERT INTO "sqlite_sequence" VALUES('subscribers',2);
INSERT INTO "sqlite_sequence" VALUES('feeds',2);
INSERT INTO "sqlite_sequence" VALUES('entries',4);
INSERT INTO "sqlite_sequence" VALUES('outbox',3);
INSERT INTO "sqlite_sequence" VALUES('results',3);
COMMIT;
