// The simplest reader in JavaScript: helm-compat conform --command "node echo.js"
const text = require("fs").readFileSync(0, "utf8");
process.stdout.write(JSON.stringify(JSON.parse(text)));
