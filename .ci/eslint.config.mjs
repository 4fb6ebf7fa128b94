import js from "@eslint/js";

const names = "document devicePixelRatio requestAnimationFrame ResizeObserver DOMParser WheelEvent performance console process";

export default [
  js.configs.recommended,
  { languageOptions: { globals: Object.fromEntries(names.split(" ").map((name) => [name, "readonly"])) } },
];
