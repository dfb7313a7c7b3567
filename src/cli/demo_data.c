/*
 * demo_data.c
 *    Generates a supermarket chain's sales over four years, and the dimensions that describe them.
 *
 * The data has what tidy benchmarks lack: nulls in keys and measures, sparse 64-bit keys, and skew.  All
 * random choices use integer arithmetic, so that every machine writes the same bytes.
 */
#include <math.h>
#include <time.h>

#include "cli/demo.h"

enum {
    FIRST_DAY = 18993, /* 2022-01-01, in days since 1970 */
    DAYS = 1461,
    PROMOTIONS = 600,
    PROMOTION_DAYS = 28,
    OPENING_SECOND = 7 * 3600,
    OPEN_SECONDS = 15 * 3600,
    DATE_SIZE = sizeof "2022-01-01"
};

/* Each kind of thing draws from its own random streams. */
typedef enum Subject {
    STORE = 1,
    PRODUCT,
    CUSTOMER,
    PROMOTION,
    SALE
} Subject;

typedef struct Random {
    uint64_t state;
} Random;

/* SplitMix64. */
static uint64_t next_random(Random *random)
{
    uint64_t bits = random->state += 0x9E3779B97F4A7C15;

    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

/* The stream of one store, product or the like: a sale can find its product's price without a table. */
static Random random_for(const Dataset *data, Subject subject, uint64_t index)
{
    Random mixer = {data->seed * 0xD1342543DE82EF95 + ((uint64_t)subject << 56) + index};

    return (Random){next_random(&mixer)};
}

static uint64_t scale_down(uint64_t fraction, uint64_t limit)
{
    return (uint64_t)((unsigned __int128)fraction * limit >> 64);
}

static uint64_t below(Random *random, uint64_t limit)
{
    return scale_down(next_random(random), limit);
}

static bool chance(Random *random, unsigned percent)
{
    return below(random, 100) < percent;
}

/* Favours low numbers: the first tenth gets 32% of the draws at power 2, and 56% at power 4. */
static uint64_t skewed_below(Random *random, uint64_t limit, int power)
{
    uint64_t fraction = next_random(random);
    uint64_t raised = fraction;

    for (int i = 1; i < power; i++)
        raised = scale_down(fraction, raised);
    return scale_down(raised, limit);
}

/* The same skew with the favourites scattered: multiplying by a prime above the limit permutes. */
static uint64_t popular_below(Random *random, uint64_t limit, int power)
{
    return (uint64_t)((unsigned __int128)(skewed_below(random, limit, power) + 1) * 1000000000039 % limit);
}

#define PICK(random, choices) ((choices)[below(random, ARRAY_LENGTH(choices))])
#define PICK_SKEWED(random, choices) ((choices)[skewed_below(random, ARRAY_LENGTH(choices), 2)])

static struct tm calendar(int day, char date[DATE_SIZE])
{
    time_t seconds = (time_t)(FIRST_DAY + day) * 86400;
    struct tm parts;

    gmtime_r(&seconds, &parts);
    strftime(date, DATE_SIZE, "%Y-%m-%d", &parts);
    return parts;
}

static void csv_date(CsvWriter *csv, int day)
{
    char date[DATE_SIZE];

    calendar(day, date);
    csv_text(csv, date);
}

static bool is_weekend(const struct tm *day)
{
    return day->tm_wday == 0 || day->tm_wday == 6;
}

/* Day */

static const char *const day_columns[] = {
    "day_date date NOT NULL",      "year smallint NOT NULL",
    "quarter smallint NOT NULL",   "month smallint NOT NULL",
    "month_name text NOT NULL",    "weekday text NOT NULL",
    "is_weekend boolean NOT NULL", NULL,
};

static void generate_days(const Dataset *data, CsvWriter *csv)
{
    for (int day = 0; day < DAYS; day++) {
        char date[DATE_SIZE];
        char name[16];
        struct tm parts = calendar(day, date);

        csv_text(csv, date);
        csv_integer(csv, parts.tm_year + 1900);
        csv_integer(csv, parts.tm_mon / 3 + 1);
        csv_integer(csv, parts.tm_mon + 1);
        strftime(name, sizeof name, "%B", &parts);
        csv_text(csv, name);
        strftime(name, sizeof name, "%A", &parts);
        csv_text(csv, name);
        csv_text(csv, is_weekend(&parts) ? "true" : "false");
        csv_end_row(csv);
    }
}

/* Store */

static const char *const store_columns[] = {
    "store_id integer NOT NULL", "store_name text NOT NULL", "format text NOT NULL",    "city text NOT NULL",
    "region text NOT NULL",      "floor_area integer",       "opened_on date NOT NULL", NULL,
};

/* Writes one of 240 made-up towns, and the region that it lies in. */
static void csv_place(CsvWriter *csv, Random *random)
{
    static const char *const stems[] = {"Ash",   "Birch", "Clay",  "Dun",  "Elm",  "Fern", "Glen",
                                        "Hazel", "Iron",  "Kiln",  "Lark", "Mill", "Nor",  "Oak",
                                        "Pine",  "Reed",  "Stone", "Tarn", "Well", "Yew"};
    static const char *const endings[] = {"ford",  "bridge", "field", "haven", "mouth", "wick",
                                          "stead", "gate",   "moor",  "port",  "dale",  "brook"};
    static const char *const regions[] = {"Central", "North", "South", "East", "West", "Coast", "Highlands"};
    uint64_t town = skewed_below(random, ARRAY_LENGTH(stems) * ARRAY_LENGTH(endings), 2);

    csv_format(csv, "%s%s", stems[town % ARRAY_LENGTH(stems)], endings[town / ARRAY_LENGTH(stems)]);
    csv_text(csv, regions[town % ARRAY_LENGTH(regions)]);
}

static void generate_stores(const Dataset *data, CsvWriter *csv)
{
    static const char *const formats[] = {"Supermarket", "Express", "Hypermarket", "Outlet"};

    for (uint64_t store = 0; store < data->stores; store++) {
        Random random = random_for(data, STORE, store);

        csv_integer(csv, store + 1);
        csv_format(csv, "Store %04llu", (unsigned long long)store + 1);
        csv_text(csv, PICK_SKEWED(&random, formats));
        csv_place(csv, &random);
        if (chance(&random, 5))
            csv_null(csv);
        else
            csv_integer(csv, 200 + skewed_below(&random, 9000, 2));
        csv_date(csv, -1 - (int)below(&random, 9000));
        csv_end_row(csv);
    }
}

/* Product */

static const char *const product_columns[] = {
    "product_id integer NOT NULL",      "sku text NOT NULL",
    "product_name text NOT NULL",       "brand text",
    "category text NOT NULL",           "department text NOT NULL",
    "list_price numeric(8,2) NOT NULL", NULL,
};

typedef struct Prices {
    uint64_t list;
    uint64_t cost;
} Prices;

/* The first draws of a product's stream, in cents. */
static Prices draw_prices(Random *random)
{
    uint64_t list = 49 + 10 * (below(random, 30) + skewed_below(random, 600, 4));

    return (Prices){list, list * (55 + below(random, 30)) / 100};
}

static void generate_products(const Dataset *data, CsvWriter *csv)
{
    static const struct {
        const char *name;
        const char *categories[5];
    } departments[] = {
        {"Pantry", {"Pasta", "Rice", "Cereal", "Soup", "Spices"}},
        {"Produce", {"Apples", "Berries", "Salad", "Herbs", "Potatoes"}},
        {"Dairy", {"Milk", "Cheese", "Yogurt", "Butter", "Cream"}},
        {"Drinks", {"Coffee", "Tea", "Juice", "Water", "Lemonade"}},
        {"Bakery", {"Bread", "Rolls", "Cake", "Biscuits", "Pastries"}},
        {"Frozen", {"Pizza", "Ice Cream", "Peas", "Fish", "Dumplings"}},
        {"Household", {"Detergent", "Sponges", "Foil", "Candles", "Batteries"}},
        {"Care", {"Soap", "Shampoo", "Toothpaste", "Lotion", "Tissues"}},
    };
    static const char *const lines[] = {"Classic", "Organic", "Everyday", "Select", "Family", "Light",
                                        "Premium", "Local",   "Value",    "Extra",  "Simple", "Seasonal"};
    static const char *const brand_stems[] = {"Amber",  "Blue",  "Copper", "Golden", "Green", "High",
                                              "Little", "Misty", "Old",    "Quiet",  "Red",   "Silver",
                                              "Sunny",  "Tall",  "White",  "Wild"};
    static const char *const brand_endings[] = {"Acre",   "Barn",   "Cove",    "Creek", "Garden", "Harbour",
                                                "Larder", "Meadow", "Orchard", "Ridge", "Spoon",  "Valley"};

    for (uint64_t product = 0; product < data->products; product++) {
        Random random = random_for(data, PRODUCT, product);
        Prices prices = draw_prices(&random);
        uint64_t department = skewed_below(&random, ARRAY_LENGTH(departments), 2);
        const char *category = PICK(&random, departments[department].categories);
        const char *line = PICK(&random, lines);
        const char *brand_stem = PICK_SKEWED(&random, brand_stems);

        csv_integer(csv, product + 1);
        csv_format(csv, "SKU-%08X", (unsigned)(product + 1) * 2654435761U);
        csv_format(csv, "%s %s %d g", line, category, 25 * (1 + (int)below(&random, 60)));
        if (chance(&random, 8))
            csv_null(csv);
        else
            csv_format(csv, "%s %s", brand_stem, PICK(&random, brand_endings));
        csv_text(csv, category);
        csv_text(csv, departments[department].name);
        csv_money(csv, prices.list);
        csv_end_row(csv);
    }
}

/* Customer */

static const char *const customer_columns[] = {
    "customer_id bigint NOT NULL", "card_number text NOT NULL", "segment text NOT NULL",
    "tier text NOT NULL",          "home_city text NOT NULL",   "home_region text NOT NULL",
    "birth_year smallint",         "joined_on date NOT NULL",   NULL,
};

/* Spreads the customers over 63 bits.  Each step can be undone, so no two share a key. */
static uint64_t customer_key(uint64_t customer)
{
    uint64_t key = (customer + 1) * 0x9E3779B97F4A7C15 & INT64_MAX;

    return (key ^ key >> 29) * 0xBF58476D1CE4E5B9 & INT64_MAX;
}

static void generate_customers(const Dataset *data, CsvWriter *csv)
{
    static const char *const segments[] = {"Family", "Single", "Couple", "Retired", "Student", "Business"};
    static const char *const tiers[] = {"Basic", "Silver", "Gold", "Platinum"};

    for (uint64_t customer = 0; customer < data->customers; customer++) {
        Random random = random_for(data, CUSTOMER, customer);

        csv_integer(csv, customer_key(customer));
        csv_format(csv, "C%012llX", (unsigned long long)((customer + 1) * 0x5DEECE66D1B3 & 0xFFFFFFFFFFFF));
        csv_text(csv, PICK_SKEWED(&random, segments));
        csv_text(csv, tiers[skewed_below(&random, ARRAY_LENGTH(tiers), 3)]);
        csv_place(csv, &random);
        if (chance(&random, 15))
            csv_null(csv);
        else
            csv_integer(csv, 1940 + below(&random, 64));
        csv_date(csv, -1 - (int)skewed_below(&random, 4000, 2));
        csv_end_row(csv);
    }
}

/* Promotion */

static const char *const promotion_columns[] = {
    "promotion_id integer NOT NULL",
    "promotion_name text NOT NULL",
    "channel text NOT NULL",
    "percent_off smallint NOT NULL",
    "starts_on date NOT NULL",
    "ends_on date NOT NULL",
    NULL,
};

static int promotion_start(uint64_t promotion)
{
    return (int)(promotion * DAYS / PROMOTIONS);
}

static uint64_t promotion_percent(const Dataset *data, uint64_t promotion)
{
    Random random = random_for(data, PROMOTION, promotion);

    return 5 * (1 + skewed_below(&random, 10, 2));
}

/* One of the latest promotions to have started, all of which are still running. */
static uint64_t draw_promotion(Random *random, int day)
{
    uint64_t latest = (uint64_t)day * PROMOTIONS / DAYS;
    uint64_t running = PROMOTION_DAYS * PROMOTIONS / DAYS - 1;

    return latest - below(random, latest < running ? latest + 1 : running);
}

static void generate_promotions(const Dataset *data, CsvWriter *csv)
{
    static const char *const names[] = {"Price Drop", "Weekly Deal", "Members Only", "Clearance", "Try Me"};
    static const char *const channels[] = {"Shelf", "App", "Flyer", "Email", "Radio"};

    for (uint64_t promotion = 0; promotion < PROMOTIONS; promotion++) {
        Random random = random_for(data, PROMOTION, PROMOTIONS + promotion);

        csv_integer(csv, promotion + 1);
        csv_format(csv, "%s %d", PICK(&random, names), (int)promotion + 1);
        csv_text(csv, PICK_SKEWED(&random, channels));
        csv_integer(csv, promotion_percent(data, promotion));
        csv_date(csv, promotion_start(promotion));
        csv_date(csv, promotion_start(promotion) + PROMOTION_DAYS - 1);
        csv_end_row(csv);
    }
}

/* Sale */

static const char *const sale_columns[] = {
    "receipt_id bigint NOT NULL",    "sale_date date NOT NULL",    "sold_at timestamp NOT NULL",
    "store_id integer NOT NULL",     "customer_id bigint",         "payment text NOT NULL",
    "product_id integer NOT NULL",   "quantity smallint NOT NULL", "unit_price numeric(8,2) NOT NULL",
    "promotion_id integer",          "discount numeric(8,2)",      "coupon text",
    "amount numeric(10,2) NOT NULL", "cost numeric(10,2)",         NULL,
};

typedef struct Receipt {
    uint64_t id;
    int day;
    char date[DATE_SIZE];
    unsigned second;
    uint64_t store;
    uint64_t customer_key; /* 0 without a loyalty card */
    const char *payment;
} Receipt;

/* Trade grows by two fifths over the years, and peaks at weekends and in December. */
static uint64_t day_weight(int day)
{
    char date[DATE_SIZE];
    struct tm parts = calendar(day, date);

    return (uint64_t)(3650 + day) * (is_weekend(&parts) ? 13 : 10) * (parts.tm_mon == 11 ? 14 : 10);
}

/* Writes the promotion, discount and coupon, and returns the discount. */
static uint64_t write_discount(const Dataset *data, CsvWriter *csv, Random *random, int day, uint64_t price)
{
    if (!chance(random, 18)) {
        csv_null(csv);
        csv_null(csv);
        csv_null(csv);
        return 0;
    }

    uint64_t promotion = draw_promotion(random, day);
    uint64_t discount = price * promotion_percent(data, promotion) / 100;

    csv_integer(csv, promotion + 1);
    csv_money(csv, discount);
    if (chance(random, 20))
        csv_format(csv, "P%03d-%08X", (int)promotion + 1, (unsigned)next_random(random));
    else
        csv_null(csv);
    return discount;
}

static void write_sale(const Dataset *data, CsvWriter *csv, Random *random, const Receipt *receipt)
{
    uint64_t product = popular_below(random, data->products, 3);
    Random product_random = random_for(data, PRODUCT, product);
    Prices prices = draw_prices(&product_random);
    uint64_t unit_price = prices.list * (88 + 4 * (receipt->day / 366)) / 100;
    uint64_t quantity = 1 + skewed_below(random, 12, 4);

    csv_integer(csv, receipt->id);
    csv_text(csv, receipt->date);
    csv_timestamp(csv, receipt->date, receipt->second);
    csv_integer(csv, receipt->store + 1);
    if (receipt->customer_key)
        csv_integer(csv, receipt->customer_key);
    else
        csv_null(csv);
    csv_text(csv, receipt->payment);
    csv_integer(csv, product + 1);
    csv_integer(csv, quantity);
    csv_money(csv, unit_price);

    uint64_t discount = write_discount(data, csv, random, receipt->day, quantity * unit_price);

    csv_money(csv, quantity * unit_price - discount);
    if (chance(random, 3))
        csv_null(csv);
    else
        csv_money(csv, quantity * prices.cost);
    csv_end_row(csv);
}

static void generate_day_of_sales(const Dataset *data, CsvWriter *csv, Receipt *receipt, uint64_t sales)
{
    static const char *const payments[] = {"Card", "Phone", "Cash", "Voucher"};
    Random random = random_for(data, SALE, receipt->day);
    uint64_t lines_left = 0;

    calendar(receipt->day, receipt->date);
    for (uint64_t sale = 0; sale < sales; sale++, lines_left--) {
        if (lines_left == 0) {
            lines_left = 1 + skewed_below(&random, 12, 3);
            receipt->id++;
            receipt->second = OPENING_SECOND + sale * OPEN_SECONDS / sales;
            receipt->store = popular_below(&random, data->stores, 2);
            receipt->customer_key =
                chance(&random, 25) ? 0 : customer_key(popular_below(&random, data->customers, 2));
            receipt->payment = PICK_SKEWED(&random, payments);
        }
        write_sale(data, csv, &random, receipt);
    }
}

static void generate_sales(const Dataset *data, CsvWriter *csv)
{
    Receipt receipt = {.id = 1000000000};
    uint64_t total_weight = 0;
    uint64_t weight_so_far = 0;
    uint64_t sales_so_far = 0;

    for (int day = 0; day < DAYS; day++)
        total_weight += day_weight(day);
    for (; weight_so_far < total_weight; receipt.day++) {
        weight_so_far += day_weight(receipt.day);

        uint64_t due = (uint64_t)((unsigned __int128)data->sales * weight_so_far / total_weight);

        generate_day_of_sales(data, csv, &receipt, due - sales_so_far);
        sales_so_far = due;
    }
}

const DemoTable demo_tables[] = {
    {"day", day_columns, generate_days},
    {"store", store_columns, generate_stores},
    {"product", product_columns, generate_products},
    {"customer", customer_columns, generate_customers},
    {"promotion", promotion_columns, generate_promotions},
    {"sale", sale_columns, generate_sales},
    {0},
};

Dataset dataset_at_scale(double scale, uint64_t seed)
{
    return (Dataset){.seed = seed,
                     .stores = llround(fmax(20, 400 * sqrt(scale))),
                     .products = llround(fmax(200, 50000 * sqrt(scale))),
                     .customers = llround(fmax(100, 250000 * scale)),
                     .sales = llround(fmax(1, 5000000 * scale))};
}

uint64_t dataset_rows(const Dataset *data)
{
    return DAYS + PROMOTIONS + data->stores + data->products + data->customers + data->sales;
}
