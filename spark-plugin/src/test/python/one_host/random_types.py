"""Seeded nested SQL expressions, in which whole levels are often empty or null."""

LEAVES = [
    "id",
    "int(id)",
    "float(id / 5)",
    "id / 3",
    "string(id)",
    "binary(string(id))",
    "id % 2 = 0",
    "cast(id / 7 AS decimal(12, 3))",
    "date_from_unix_date(int(id))",
    "timestamp_seconds(id)",
]


def expression(random, levels=3):
    if levels == 0 or random.random() < 0.15:
        return random.choice(LEAVES)
    inner = expression(random, levels - 1)
    keep = random.choice(["false", "false", "id % 2 = 0", "true"])
    return random.choice(
        [
            f"filter(array({inner}, {inner}), each -> {keep})",
            f"map_filter(map(string(id), {inner}), (k, v) -> {keep})",
            f"named_struct('a', {inner}, 'b', {expression(random, levels - 1)})",
            f"if({keep} OR id < 0, {inner}, null)",
        ]
    )


def frame(spark, random, columns, rows=5):
    named = [f"{expression(random)} AS c{number}" for number in range(columns)]
    return spark.range(0, rows, 1, 1).selectExpr(*named)
