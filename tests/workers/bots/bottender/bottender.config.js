module.exports = {
  channels: {
    line: {
      enabled: true,
      path: "/",
      accessToken: process.env.CHANNEL_TOKEN,
      channelSecret: process.env.CHANNEL_SECRET,
      origin: process.env.API_URL,
      sync: true,
    },
  },
};
