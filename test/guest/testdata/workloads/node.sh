# Builds objects in Node, and makes garbage beside them.
node --max-old-space-size=300 -e '
const kept = [];
for (let i = 0; i < 600000; i++) kept.push(JSON.parse(JSON.stringify({ i, name: "item " + i, tags: [i, i + 1] })));
console.log("ok: Node, " + kept.length);'
