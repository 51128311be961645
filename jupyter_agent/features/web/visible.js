// What a person can see of a page, as plain HTML for html_text.py. Controls and tables get
// references, which stay the same for as long as their elements do.
//
// Playwright's aria_snapshot can't do this job: it shows typed passwords, has no limit of size, and
// loses merged cells, text that CSS strikes out, and hidden fields for files.
({ root, next, budget }) => {
  const known = (window[Symbol.for("jupyter-agent")] ??= { refs: new WeakMap(), elements: new Map() });
  const ROLES = /^(button|link|tab|menuitem|option|checkbox|radio|switch|textbox|combobox|slider)(?!group|list|panel)/;
  const TAGS = { a: "link", button: "button", summary: "button", select: "select", textarea: "textbox" };
  const INPUTS = { checkbox: "checkbox", radio: "radio", file: "file", range: "slider" };
  const AS_TAG = {
    table: "table", grid: "table", treegrid: "table", row: "tr",
    cell: "td", gridcell: "td", columnheader: "th", rowheader: "th",
  };
  const KEPT = /^(h[1-6]|li|pre|sup|table|caption|thead|tbody|tfoot|tr|td|th)$/;
  const out = [];
  const names = {};
  const deadline = performance.now() + 15000;
  let size = 0;
  let last = "";
  let here = 0;
  let isCut = false;

  const escaped = text => text.replace(/[&<"]/g, sign => `&#${sign.charCodeAt(0)};`);
  const short = text => String(text ?? "").slice(0, 500).replace(/\s+/g, " ").trim().slice(0, 100);
  const add = text => {
    if (!text) return;
    out.push(text);
    last = text.at(-1);
    size += text.length;
  };

  function refer(element, name) {
    if (!known.refs.has(element)) {
      known.refs.set(element, `e${next++}`);
      known.elements.set(known.refs.get(element), new WeakRef(element));
    }
    names[known.refs.get(element)] = name;
    return known.refs.get(element);
  }

  function roleOf(element, style, inherited) {
    const tag = element.localName;
    if (tag === "input") {
      return INPUTS[element.type] ?? (/submit|button|reset|image/.test(element.type) ? "button" : "textbox");
    }
    const role = ROLES.exec(element.getAttribute("role") ?? "");
    if (role && !/^tab(le|list|panel)/.test(role.input)) return role[0];
    if (TAGS[tag] && (tag !== "a" || element.hasAttribute("href"))) return TAGS[tag];
    if (element.isContentEditable && !element.parentElement?.isContentEditable) return "textbox";
    if (element.getAttribute("draggable") === "true") return "draggable";
    const reacts = ["onclick", "ondblclick", "ondrop", "onmouseover"].some(name => element[name]);
    const points = style.cursor === "pointer" && inherited !== "pointer" && tag !== "label";
    return tag !== "body" && (reacts || points || element.tabIndex >= 0) ? "item" : "";
  }

  function labelOf(element) {
    const label = element.labels?.[0];
    const own = label && [...label.childNodes].filter(node => !node.contains(element));
    const given = ["aria-label", "placeholder", "title", "name"].map(name => element.getAttribute(name));
    const shown = element.matches("input[type=submit], input[type=button], input[type=reset]") && element.value;
    return short(shown || own?.map(node => node.textContent).join("").trim() || given.find(Boolean));
  }

  function stateOf(element, role) {
    const state = [];
    if (element.localName === "select") {
      const labels = options => Array.prototype.slice.call(options, 0, 30).map(one => short(one.label));
      const rest = element.length > 30 ? `, and ${element.length - 30} more` : "";
      state.push(`= ${labels(element.selectedOptions).join(", ")} (of: ${labels(element.options).join(", ")}${rest})`);
    } else if (element.value && /textbox|slider|file|combobox/.test(role)) {
      state.push(element.type === "password" ? "= ***" : `= ${short(element.value)}`);
    }
    if (element.checked || element.ariaChecked === "true") state.push("(checked)");
    if (element.disabled || element.ariaDisabled === "true") state.push("(disabled)");
    if (element === document.activeElement && role === "textbox") state.push("(focused)");
    return state;
  }

  function attributesOf(element, as) {
    const own = name => element.getAttribute(name);
    const span = name => own(name) ?? own(`aria-${name}`);
    let given = {};
    if (as === "table") given = { "data-ref": refer(element, ""), "aria-rowcount": own("aria-rowcount") };
    if (as === "td" || as === "th") {
      given = { colspan: span("colspan"), rowspan: span("rowspan"), scope: own("scope"), role: own("role") };
    }
    const set = Object.entries(given).filter(([, value]) => value);
    return set.map(([name, value]) => ` ${name}="${escaped(short(value))}"`).join("");
  }

  // What a table's cell shows other than text.
  function valueOf(element, role) {
    if (/checkbox|radio|switch/.test(role)) {
      return `<agent-value type="checkbox"${element.checked || element.ariaChecked === "true" ? " checked" : ""}>`;
    }
    if (/^(input|select|textarea)$/.test(element.localName)) {
      const chosen = element.selectedOptions && [...element.selectedOptions].map(one => one.label).join("; ");
      const value = element.type === "password" ? "" : (chosen ?? element.value);
      return `<agent-value type="${element.type}" value="${escaped(value.slice(0, budget))}">`;
    }
    const isIcon = element.localName === "svg" || (/^(i|span)$/.test(element.localName) && !element.firstChild);
    const label = isIcon && (element.getAttribute("aria-label") || element.getAttribute("title"));
    return label ? `<i title="${escaped(short(label))}"></i>` : "";
  }

  function childrenOf(element) {
    if (element.shadowRoot) return element.shadowRoot.childNodes;
    if (element.localName === "slot" && element.assignedNodes().length) return element.assignedNodes();
    if (element.localName === "details" && !element.open) return element.querySelectorAll(":scope > summary");
    return element.childNodes;
  }

  function walk(element, cursor, depth, isInControl, isStruck) {
    const tag = element.localName;
    const style = getComputedStyle(element);
    // Sites hide the field for a file behind a button of their own.
    if (style.display === "none" && !element.matches("input[type=file]")) return;
    const isSeen = style.visibility === "visible";
    if (tag === "svg" && isSeen) add(valueOf(element, ""));
    if (/^(script|style|noscript|template|iframe|svg)$/.test(tag) || depth > 500) return;
    const isField = /^(input|select|textarea)$/.test(tag);
    const role = isSeen ? roleOf(element, style, cursor) : "";
    const isBlock = tag === "br" || !/^(inline|contents|ruby)/.test(style.display);
    const kept = AS_TAG[element.getAttribute("role")] ?? (KEPT.test(tag) ? tag : isBlock ? "div" : "");
    // A control stays on one line.
    const as = isInControl && /^(div|li|h\d)$/.test(kept) ? "" : kept;
    if (kept && !as) add(" ");
    if (as) add(`<${as}${attributesOf(element, as)}>`);
    if (isSeen) add(valueOf(element, role));
    const isForReaders = style.position === "absolute" && element.offsetWidth <= 1 && style.overflow !== "visible";
    if (isForReaders) add('<span class="sr-only">');
    // A line through an element goes through all that is in it.
    isStruck ||= style.textDecorationLine.includes("line-through");
    const isControl = role && as !== "table" && as !== "tr";
    // A whole region that takes clicks is only marked at its start.
    const wraps = isControl && (isField || element.textContent.replace(/\s+/g, " ").length < 300);
    if (isControl) {
      const text = isField ? "" : short(element.textContent);
      const label = text ? "" : labelOf(element);
      const words = [`${refer(element, text || label)} ${role}:`, label, ...stateOf(element, role)];
      add(`<agent-control label="${escaped(words.join(" "))}">`);
      if (!wraps) add("</agent-control>");
    }
    if (tag === "img" && isSeen) add(`<img alt="${escaped(short(element.alt))}">`);
    for (const node of isField ? [] : childrenOf(element)) {
      if ((isCut ||= size > budget || performance.now() > deadline)) break;
      if (node.nodeType === Node.ELEMENT_NODE) walk(node, style.cursor, depth + 1, isInControl || wraps, isStruck);
      else if (node.nodeType === Node.TEXT_NODE && isSeen) {
        isCut = node.length > budget;
        const text = escaped(node.substringData(0, budget));
        // The break shows where the digits of two elements meet.
        if (/^\d/.test(text) && /\d$/.test(last)) add("<wbr>");
        add(isStruck && text.trim() ? `<del>${text}</del>` : text);
      }
    }
    if (wraps) add("</agent-control>");
    if (isForReaders) add("</span>");
    if (scrollY > 0 && isBlock && as !== "tr") {
      const box = element.getBoundingClientRect();
      if (box.bottom < 0 && box.bottom + scrollY > 0) here = out.length;
    }
    if (kept) add(as ? `</${as}>` : " ");
  }

  const top = root ?? document.body ?? document.documentElement;
  if (top) walk(top, "", 0, false, false);
  if (here && !root) out.splice(here, 0, "<agent-here>");
  return { html: out.join(""), names, next, isCut, title: short(document.title), state: document.readyState };
}
