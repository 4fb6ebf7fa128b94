modes:
  shell:
    description: Run commands, read-only
    params: {useshell: true}
  shellrw:
    description: Run commands and change files, without asking
    include: [shell]
    params: {useutils: true, readwrite: true, shellallowpipes: true, shellbatch: true}
  utils:
    description: Read and search files
    params: {useutils: true}
  shellutils:
    description: Both of those
    include: [shell, utils]
  chatbot:
    description: Answer without tools
    params: {chatbotmode: true, usestream: true}
  internet:
    description: Search and read the web
    params: {mcpproxy: true, mcp: [time, web, weather, net]}
  news:
    description: The same, for news
    params: {mcpproxy: true, mcp: [time, web, rss]}
  poweruser:
    description: Commands, files and skills, with an advisor
    include: [shellrw]
    params: {useskills: true, usestream: true, mcpproxy: true, modelstrategy: advisor, usestdutils: true, usedelegation: true,
      historykeep: true}
  webini:
    description: Standard tools in a guarded context, and figures in answers
    params: {mcpproxy: true, usestream: true, usestdutils: true, contextguard: true, historyvm: true,
      contextvirtualization: true, usedelegation: true, orchestration: auto, useattach: true, usediagrams: true, usecharts: true,
      usemaps: true, usemath: true, usesvg: true}
  web:
    description: That, and the web
    include: [webini]
    params: {usehistory: true, mcp: [web, weather, time, net]}
  webfull:
    description: That, and more sources
    include: [web]
    params: {historykeep: true, mcp: [rss, fin, oaf, oafp]}
