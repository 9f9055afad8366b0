import js from "@eslint/js";
import globals from "globals";

const UNSAFE = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": ["error", ...UNSAFE.map((property) => ({ property, message: "Use dom.js." }))],
    },
  },
  { files: ["tests/pages/**"], languageOptions: { globals: globals.node } },
];
