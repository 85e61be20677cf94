// Lints the report's scripts. They are classic scripts, which share one global scope.
import { globSync, readFileSync } from "node:fs";
import js from "@eslint/js";
import globals from "globals";

const PAGE_SCRIPTS = "fim_sql/report/page/*.js";

// Returns the names that the scripts declare at top level, in the form of ESLint's `globals`.
function findPageGlobals() {
  const sources = globSync(PAGE_SCRIPTS).map((path) => readFileSync(path, "utf8"));
  const declarations = sources.join("\n").matchAll(/^(?:function (\w+)|(?:const|let) ([^=;]+))/gm);
  const names = [...declarations].flatMap(([, functionName, pattern]) => functionName ?? pattern.match(/\w+/g));
  return Object.fromEntries(names.map((name) => [name, "writable"]));
}

export default [
  {
    files: [PAGE_SCRIPTS],
    languageOptions: {
      sourceType: "script",
      globals: { ...globals.browser, ...findPageGlobals(), Plotly: "readonly", REPORT: "readonly" },
    },
    rules: {
      ...js.configs.recommended.rules,
      "no-redeclare": ["error", { builtinGlobals: false }],
      "no-unused-vars": ["error", { vars: "local" }],
    },
  },
];
