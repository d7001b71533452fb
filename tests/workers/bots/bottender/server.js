const express = require("express");
const { bottender } = require("bottender");

process.chdir(__dirname);
const handle = bottender({ dev: false }).getRequestHandler();

express()
  .use(express.json({ verify: (request, _, body) => (request.rawBody = body.toString()) }))
  .all("*", (request, response) => handle(request, response))
  .listen({ fd: Number(process.env.SOCKET) });
