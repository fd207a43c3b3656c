"""Schemas that structured output supports, and those that it must name as unsupported."""

INT, TEXT = {"type": "integer"}, {"type": "string"}


def obj(required=None, **properties):
    return {"type": "object", "properties": properties, "required": [*properties] if required is None else required}


def tagged(kind, **properties):
    return obj(kind={"const": kind, "type": "string"}, **properties)


SUPPORTED = {
    "anything": {},
    "any object": {"type": "object"},
    "scalars": obj(a=INT, b={"type": "number"}, c=TEXT, d={"type": ["boolean", "null"]}),
    "optional": obj(["c"], a=INT, b=False, c=INT, d=INT) | {"additionalProperties": False},
    "at least one": obj([], a=INT, b=INT) | {"minProperties": 1},
    "undeclared but required": {"required": ["a"], "additionalProperties": INT, "maxProperties": 3},
    "others": obj(["a"], a=INT, ab=INT, é=INT) | {"additionalProperties": {"type": "null"}},
    "map": {"type": "object", "propertyNames": {"enum": ["x", "y"]}, "additionalProperties": INT, "minProperties": 1},
    "awkward names": obj(**{'"\\\n': INT, "": INT, "$ref": INT, "😀": {"enum": ["\t", 'a"', None, 1.5, [{"a": 1}]]}}),
    "names of annotations": obj(a=obj(title=TEXT, x=INT), b=obj(description=INT, x=INT), c=obj(title=INT, x=INT)),
    "lengths": obj(a=TEXT | {"maxLength": 3}, b=TEXT | {"minLength": 2}, c=TEXT | {"minLength": 2, "maxLength": 4}),
    "long": obj(a=TEXT | {"maxLength": 524288}, b={"type": "array", "items": INT, "maxItems": 100000}),
    "patterns": obj(a=TEXT | {"pattern": r"^[A-Z]{2}-\d{3}(x|é)?$"}, b=TEXT | {"pattern": "^[^a].{1,4}$"}),
    "escapes": TEXT | {"pattern": r'^["\\\n\t]{2}\x41\u00e9[\d-]$'},
    "half anchored": obj(a=TEXT | {"pattern": "^ab"}, b=TEXT | {"pattern": "a$|^b$"}),
    "pattern with lengths": TEXT | {"pattern": "^a[b-d]*$", "minLength": 3, "maxLength": 5},
    "dates": obj(**{name: TEXT | {"format": name} for name in ("date", "time", "date-time")}),
    "addresses": obj(**{name: TEXT | {"format": name} for name in ("email", "ipv4", "ipv6", "uuid")}),
    "url": TEXT | {"format": "uri", "minLength": 1, "maxLength": 2083},
    "integers": obj(
        a=INT | {"minimum": -12, "exclusiveMaximum": 7.5},
        b=INT | {"exclusiveMinimum": 995},
        c=INT | {"multipleOf": 7},
        d=INT | {"multipleOf": 25, "minimum": -60, "maximum": 30},
        e=INT | {"multipleOf": 3, "minimum": 1},
    ),
    "narrow": obj(a={"exclusiveMinimum": 0.999, "exclusiveMaximum": 1}, b={"minimum": -0.05, "maximum": 1e-20}),
    "fractions": obj(a={"multipleOf": 0.5, "minimum": -1, "maximum": 2}, b=INT | {"minimum": 2**63 - 9}),
    "bounded patterns": obj(
        a=TEXT | {"pattern": "^[a-z]+(--[0-9]+)*$", "maxLength": 9},
        b=TEXT | {"pattern": "^[b-z]+@[b-z]+$", "maxLength": 9},
        c={"format": "email", "maxLength": 40},
    ),
    "bounded enum": {"enum": ["a", "bc", "de", 1, 5], "minLength": 2, "maximum": 3},
    "as zod writes": {"anyOf": [{"not": {}}, {"$ref": "#/$defs/A%3Cb%3E"}], "$defs": {"A<b>": {"pattern": r"\S"}}},
    "numbers": obj(a={"exclusiveMinimum": 0, "maximum": 1}, b={"type": "number", "maximum": -2.25}),
    "arrays": obj(a={"items": INT, "minItems": 2, "maxItems": 3}, b={"type": "array"}, c={"items": False}),
    "tuples": obj(
        a={"prefixItems": [INT, TEXT], "items": False, "minItems": 1},
        b={"prefixItems": [INT], "items": {"type": "null"}, "minItems": 3, "maxItems": 4},
        c={"prefixItems": [INT, TEXT, INT], "maxItems": 2},
    ),
    "enum of a type": {"type": "string", "enum": ["b", 1, None, "c"]},
    "tree": {"$ref": "#/$defs/n", "$defs": {"n": obj(["v"], v=INT, next={"anyOf": [{"$ref": "#/$defs/n"}, INT]})}},
    "beside a reference": {"$ref": "#/$defs/a~1b", "maximum": 5, "$defs": {"a/b": INT | {"minimum": 2}}},
    "all of": {"allOf": [obj(a=INT | {"minimum": 3}), obj(a={"maximum": 4}, b=TEXT)]},
    "beside any of": obj([], a=INT, b=INT) | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
    "one of": {"oneOf": [{"$ref": "#/$defs/cat"}, tagged("dog"), INT], "$defs": {"cat": tagged("cat", lives=INT)}},
}

UNSUPPORTED = [
    (obj(a={"type": "array", "uniqueItems": True}), '"uniqueItems" is not supported, at #/properties/a'),
    ({"not": INT}, '"not"'),
    ({"if": INT, "then": INT}, '"if"'),
    ({"patternProperties": {"a": INT}}, '"patternProperties"'),
    ({"allOf": [TEXT | {"pattern": "a"}, {"pattern": "b"}]}, "allOf"),
    ({"oneOf": [INT, {"type": "number"}]}, "oneOf"),
    (TEXT | {"pattern": "(?=a)."}, "lookarounds"),
    (TEXT | {"pattern": r"(a)\1"}, r'"\1"'),
    (TEXT | {"pattern": "("}, "never closed"),
    (TEXT | {"pattern": "((){999}){999}"}, "repetitions"),
    (TEXT | {"pattern": "a+b+", "minLength": 3}, "minLength"),
    (TEXT | {"pattern": r"^(\S+\s*){1,100}$"}, "too large"),
    (obj([], **{f"p{i}": INT for i in range(2000)}), "too large"),
    ({"enum": list(range(20000)), "anyOf": [{}] * 2000}, "too large"),
    (TEXT | {"MaxLength": 3}, '"maxLength"'),
    ({"enum": ["a", "bc"], "pattern": "a"}, "pattern"),
    ({"type": "number", "multipleOf": 0.3}, "multipleOf"),
    ({"oneOf": [{"const": {"a": 1, "b": 2}}, {"const": {"b": 2, "a": 1}}]}, "oneOf"),
    (obj(a={"$id": "other", "$ref": "#"}), "$id"),
    ({"type": "text"}, "at #/type"),
    ({"required": "a"}, "at #/required"),
    (INT | {"minimum": 1.2, "maximum": 1.8}, "no such number"),
    (obj(a=False), "no value"),
    ({"$ref": "#"}, "circle"),
    ({"$ref": "#/nothing"}, "nothing at"),
    ({"$ref": "other.json"}, "start with #/"),
    (TEXT | {"minLength": 1000}, "too large"),
    ({"enum": [f"value number {i}" for i in range(30000)]}, "too large"),
]
