package expression

import (
	"strings"
	"testing"
)

const sample = `{"id":9007199254740993123,"name":"Zoë \"Z\"","type":"PAYMENT_SUCCESS","amount":100.00,"quoted":"12.50",
	"nine":"9","ten":"10","yes":true,"nothing":null,"huge":1e999999999,"at":"2026-01-01T01:00:00+01:00",
	"data": { "a b" : [1, 2] , "n" : 1e2 },
	"items":[ {"price":0.10,"tag":"b"}, {"price":"2.5","tag":"a"}, {"price":3,"tag":"b"} ]}`

// Each line is an expression, an arrow, and its JSON or !error.
const evaluations = `
value.id → 9007199254740993123
value.id + 1 → 9007199254740993124
value.id * value.id → 81129638414606701925958531292333293129
value.id == 9007199254740993122 → false
number("99999999999999999999") + 1 → 100000000000000000000
0.1 + 0.2 == 0.3 → true
0.12345678901234567890123 → 0.12345678901234567890123
"é" == "é" ? 1_000.50 : 0 → 1000.50
value.amount → 100.00
value.amount + 0.50 → 100.50
value.amount - 100.05 → -0.05
-value.amount → -100.00
-0.0 → 0.0
value.amount * 0.19 → 19.0000
value.amount / 4 → 25.00
value.amount / 0.5 → 200.0
7 / 2 → 3.5
1 / 0.01 → 100
0 / 0.3 → 0
2 / 3 → 0.6666666666666666666666666666666667
1 / 0.0 → !divide 1 by zero
-7.5 % 2 → -1.5
value.id % 10 → 3
1 % 0 → !by zero
1.1 ** 2 → 1.21
2 ^ -2 → 0.25
2 ** 0.5 → !whole number
9 ** 999999999999 → !out of range
value.data.n → 1e2
value.data.n + 1 → 101
value.huge → 1e999999999
value.huge > 0 → !1e999999999 is out of range
1 == 1.0 and 1.0 in [3, 1] and 2.00 in value.data["a b"] and 4 not in 1..3 → true
value.quoted + 1 → 13.50
value.quoted == 12.5 and value.quoted > 9 and headers.seq == 7 → true
value.nine < value.ten → true
headers.seq == "7" → false
value.nine + value.ten → !could be added or joined
number(value.nine) + value.ten → 19
string(value.nine) + value.ten → "910"
value.nine + "-" + value.amount → "9-100.00"
key + topic → "A1orders"
value.name + 1 → !expected a number, but got "Zoë \"Z\""
value.name > 1 → !expected a number
value.name == 1 → false
"a" < "b" and 1 <= 1 < 2 → true
value.missing + 1 → !expected a number, but value.missing is null or missing
value.amount * value.items[7].price → !but value.items[7].price is null
-state.seen → !but state.seen is null
"a" + headers["x-y"] → !expected text, but headers["x-y"] is null
["true" == true, false == " False ", "TRUE" != true, "false" == true, "true" in [true]] → [true,true,false,false,true]
["yes" == true, "yes" == false, "" == false, 1 == true, [] == false, "true" == "TRUE"] → [false,false,false,false,false,false]
["true" and not "false", fromJSON('{"a":"true"}').a ? 1 : 2] → [true,1]
not "yes" → !expected true or false, but got "yes"
value.missing > 1 → !give it a default
(value.missing ?? 5) + 1 → 6
value.missing.deeper[0].still → null
value?.name?.first → null
value.items.price → null
value.nothing == nil and value.missing == null and value.amount != nil → true
value.yes == true and not value.missing → true
value.missing startsWith "a" or value.missing in ["a"] or "a" in value.missing or nil in value → false
value.type startsWith "PAYMENT_" && value.type endsWith "SS" && value.name contains '"' → true
value.type matches "^PAY.*S$" and "name" matches headers["x-field"] → true
"a" matches value.name + "(" → !missing closing )
value.yes startsWith "t" → !expected text, but got true
value.amount and true → !expected true or false, but got 100.00
false and 1 / 0 == 1 → false
"a" in "abc" → !expected a list
if value.yes { 1 } else { 2 } → 1
let a = 2; let b = (let c = 5; c * a); a + b → 12
[key, topic, partition, offset, timestamp] → ["A1","orders",3,42,1767225600123]
headers → {"seq":"007","x-field":"name","none":null}
[headers.seq, headers.none, headers.absent, "seq" in headers] → ["007",null,null,true]
value[headers["x-field"]] → "Zoë \"Z\""
[state.balance, state.status, state.seen] → [100.00,"NEW",null]
state → {"balance":100.00,"status":"NEW"}
[reply.status, reply.body.ok] → [201,true]
value.data → {"a b":[1,2],"n":1e2}
value.data == {n: 100, "a b": [1.0, 2]} → true
[value.data == {n: 100}, [1] == [1, 2], [] == {}, true == false] → [false,false,false,false]
{z: "a\n<b>", a: {}, m: []} → {"z":"a\n<b>","a":{},"m":[]}
[value.items[0].price, value.items[-1].price, value.items[3], value.data["a b"][1]] → [0.10,3,null,2]
[value.name[1:3], value.name[-2:], [1, 2, 3][:2], [1][5:0], nil == value.missing[1:]] → ["oë","Z\"",[1,2],[],true]
sum(value.items, .price) → 5.60
[sum([]), sum(value.missing), sum([0.1, 0.2])] → [0,0,0.3]
sum(value.items, .absent) → !null or missing
value.items | filter(.tag == "b") | map(({p: .price, i: #index})) → [{"p":0.10,"i":0},{"p":3,"i":1}]
map([1, 2], let x = #; map([10, 20], # + x)) → [[11,21],[12,22]]
map([1, 2], sum([5], #) + #) → [6,7]
[all(1..3, # > 0), all(1..3, # > 1), any(1..3, # > 2), none(1..3, # > 2), one(1..3, # > 1)] → [true,false,true,false,false]
[count(1..3, # > 1), count([true, false]), find(1..3, # > 1), findLast(1..3, # > 1), find([], true)] → [2,1,2,3,null]
[findIndex(1..3, # > 1), findLastIndex(1..3, # > 1)] → [1,2]
[reduce(1..4, #acc * #), reduce(1..4, #acc + #, 0.5)] → [24,10.5]
map(sortBy(value.items, .price, "desc"), .price) → [3,"2.5",0.10]
groupBy(1..4, # % 2) → {"1":[1,3],"0":[2,4]}
[abs(-1.50), int(-1.9), floor(-0.001), ceil(0.001), ceil(-0.5), round(2.5), round(-2.5), round(0.04)] → [1.50,-1,-1,1,0,3,-3,0]
[round(1.005, 2), round(7, 2), floor(1.999, 2), round(1250, -2)] → [1.01,7.00,1.99,1300]
round(1, 99999999999) → !out of range
[min(2, 1.50, "3"), max([1, 2], 0), max([]), mean(1, 2), mean([])] → [1.50,2,null,1.5,null]
[millis(value.at), millis("1767225600005"), number(value.missing)] → [1767225600000,1767225600005,null]
millis("soon") → !ISO 8601
number("NaN") → !expected a number
[number(" +1E3 "), string(value.amount), string([1, "a"])] → [1000,"100.00","[1,\"a\"]"]
[upper("é"), lower("A"), trim(" a "), trim("-a-", "-"), trimPrefix("ab", "a"), trimSuffix("ab", "b")] → ["É","a","a","a","b","a"]
upper(fromBase64("/w==")) → !expected UTF-8
fromBase64("?") → !expected base64
[toBase64("a"), hasPrefix("ab", "a"), hasSuffix("ab", "a"), indexOf("éab", "b"), lastIndexOf("a", "b")] → ["YQ==",true,false,2,-1]
[split("a,b,c", ",", 2), splitAfter("a,b", ","), replace("aa", "a", "b"), repeat("a", 2), join([1, "b"], "-")] → [["a","b,c"],["a,","b"],"bb","aa","1-b"]
[fromJSON(' {"a": 1.10}').a, toJSON("a")] → [1.10,"\"a\""]
fromJSON("{") → !the argument of fromJSON is not JSON
[len(value.name), len(value.items), len(value.data), len(value.missing)] → [7,3,2,0]
map([nil, true, 1, 1.0, "", [], {}], type(#)) → ["nil","bool","int","float","string","array","map"]
[first(1..3), last(1..3), first([]), get({a: 1}, "a"), take(1..3, 2), reverse(1..2)] → [1,3,null,1,[1,2],[2,1]]
[uniq([1, 1.0, "a", "a"]), sort([10, 9.5]), flatten([1, [2, [3]]]), concat([1], nil, [2])] → [[1,"a"],[9.5,10],[1,2,3],[1,2]]
first(1) → !expected a list
sort([1], "up") → !"asc" or "desc"
[merge({a: 1, b: 2}, {a: 3}), fromPairs(toPairs({a: 1})), keys({a: 1}), values({a: 1})] → [{"a":3,"b":2},{"a":1},["a"],[1]]
repeat("abc", 999999999999) → !more than 128 MiB
len(1..999999999999) → !more than 1000000 numbers
reduce(1..99, #acc + #acc, "x") → !more than 128 MiB`

func evaluationCases() (cases [][2]string) {
	for line := range strings.Lines(strings.TrimSpace(evaluations)) {
		source, want, _ := strings.Cut(strings.TrimSpace(line), " → ")
		cases = append(cases, [2]string{source, want})
	}
	return cases
}

func TestEvaluate(t *testing.T) {
	c, s := NewCompiler(), scopeOf(sample) // shared, so that one case cannot hide what it leaves behind
	s.Bind("reply", []byte(`{"status":500}`))
	s.Bind("reply", []byte(`{"status":201,"body":{"ok":true}}`))
	for _, test := range evaluationCases() {
		got, err := compileWith(t, c, test[0]).AppendJSON(nil, s)
		expect(t, test[0], string(got), err, test[1])
	}
}

// Reading the list again for each index would pass the work limit.
func TestLoopOverIndexesIsLinear(t *testing.T) {
	s := scopeOf(`{"a":[` + strings.Repeat("1,", 50_000) + `1]}`)
	got, err := compile(t, "sum(value.a, value.a[#index])").Text(s)
	expect(t, "sum", string(got), err, "50001")
}
