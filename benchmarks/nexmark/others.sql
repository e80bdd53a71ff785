-- over_rows: a moving average of each auction's last ten bids
SELECT auction, price, AVG(price) OVER w AS average, MAX(price) OVER w AS highest
FROM bid WINDOW w AS (PARTITION BY auction ORDER BY ts ROWS BETWEEN 9 PRECEDING AND CURRENT ROW);

-- over_range: what each bidder has bid in the last ten seconds
SELECT bidder, ts, COUNT(*) OVER w AS bids, SUM(price) OVER w AS total
FROM bid WINDOW w AS (PARTITION BY bidder ORDER BY ts RANGE BETWEEN INTERVAL '10' SECOND PRECEDING AND CURRENT ROW);

-- over_all: a running total for each channel
SELECT channel, url, SUM(price) OVER (PARTITION BY channel ORDER BY ts) AS total FROM bid;

-- cumulate: each channel's minute so far
SELECT channel, window_start, window_end, COUNT(*) AS bids, SUM(price) AS total, MAX(price) AS highest
FROM TABLE(CUMULATE(TABLE bid, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '1' MINUTE))
GROUP BY channel, window_start, window_end;

-- hop_distinct: the bidders of each channel in a sliding window
SELECT channel, window_end, COUNT(DISTINCT bidder) AS bidders
FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '20' SECOND))
GROUP BY channel, window_start, window_end;

-- window_top: the three highest bids of each bidder in a period
SELECT bidder, auction, price, window_end FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, bidder ORDER BY price DESC, auction) AS place
  FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND))) WHERE place <= 3;

-- interval_join: the bids of an auction's first two seconds
SELECT a.id, a.item, b.bidder, b.price
FROM auction a JOIN bid b ON a.id = b.auction AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '2' SECOND;

-- interval_outer: each bid, with its bidder's name if they have only just joined
SELECT b.auction, b.price, p.name
FROM bid b LEFT JOIN person p ON b.bidder = p.id AND p.ts BETWEEN b.ts - INTERVAL '3' SECOND AND b.ts;

-- left_join: each bid, with its auction if that is in one category
SELECT b.auction, b.price, b.channel, a.item
FROM bid b LEFT JOIN (SELECT * FROM auction WHERE category = 12) a ON b.auction = a.id;

-- full_join: what each person has bid, beside what they have offered
SELECT b.bidder, b.bids, a.seller, a.auctions
FROM (SELECT bidder, COUNT(*) AS bids FROM bid GROUP BY bidder) b
FULL JOIN (SELECT seller, COUNT(*) AS auctions FROM auction GROUP BY seller) a ON b.bidder = a.seller;

-- histogram: how many auctions have each number of bids
SELECT bids, COUNT(*) AS auctions FROM (SELECT auction, COUNT(*) AS bids FROM bid GROUP BY auction) GROUP BY bids;

-- retracting_extremes: the least and the greatest of totals that keep changing
SELECT MOD(bidder, 1000) AS band, MIN(total) AS least, MAX(total) AS most
FROM (SELECT bidder, SUM(price) AS total FROM bid GROUP BY bidder) GROUP BY MOD(bidder, 1000);

-- top_counts: the busiest auctions in each band
SELECT band, auction, bids FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY band ORDER BY bids DESC, auction) AS place
  FROM (SELECT MOD(auction, 100) AS band, auction, COUNT(*) AS bids FROM bid GROUP BY MOD(auction, 100), auction))
WHERE place <= 5;

-- top_averages: the auctions with the highest average bid, which can also fall
SELECT band, auction, average FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY band ORDER BY average DESC, auction) AS place
  FROM (SELECT auction / 20 AS band, auction, AVG(price) AS average FROM bid GROUP BY auction / 20, auction))
WHERE place <= 3;

-- decimals: money with tax, for each bidder
WITH money AS (SELECT bidder, CAST(price AS DECIMAL(14, 2)) / 100 AS net FROM bid)
SELECT bidder, SUM(ROUND(net * 1.19, 2)) AS gross, AVG(CAST(net AS DECIMAL(14, 2))) AS average, MAX(net) AS highest
FROM money GROUP BY bidder;

-- url_keys: a long key with few values
SELECT url, COUNT(*) AS bids, MAX(price) AS highest FROM bid GROUP BY url;

-- unique_keys: a long key that never repeats
SELECT DISTINCT extra FROM bid;

-- text: cutting and joining
SELECT UPPER(channel) AS channel, SUBSTRING(url FROM 9 FOR 15) AS host, POSITION('item' IN url) AS place,
       CONCAT_WS('-', CAST(auction AS STRING), LPAD(CAST(bidder AS STRING), 8, '0')) AS code,
       TRIM(LEADING 'a' FROM extra) AS rest
FROM bid WHERE extra NOT LIKE '%abc%';

-- patterns: regular expressions and a hash
SELECT REGEXP_REPLACE(url, '[0-9]+', '#') AS pattern_name, REGEXP_EXTRACT(extra, 'a([b-f]+)', 1) AS found,
       PARSE_URL(url, 'PATH') AS path, MD5(channel) AS channel_hash
FROM bid;
